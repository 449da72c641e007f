export { TEKTON_GROUPS, TEKTON_RULES } from './table';
