export { check } from './check';
export { explain, type Finding } from './rule';
