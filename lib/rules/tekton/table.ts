import { groupOf, PIPELINE_RUN } from '../../api/kinds';
import { CONTROL_RULES } from './controls';
import { POLICIES, RUN_RULES } from './runs';
import { TRIGGERS } from './templates';

export const TEKTON_RULES = [...CONTROL_RULES, ...RUN_RULES];

/** The API groups whose objects these rules read. */
export const TEKTON_GROUPS = [PIPELINE_RUN.apiVersion, TRIGGERS, POLICIES].map(groupOf);
