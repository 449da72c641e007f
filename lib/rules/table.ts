import type { Rule } from './rule';
import { TEKTON_RULES } from './tekton';

export const RULES: readonly Rule[] = [...TEKTON_RULES];
