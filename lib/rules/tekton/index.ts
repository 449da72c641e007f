import type { Rule } from '../rule';

export const TEKTON_RULES: readonly Rule[] = [];
