export { check, type Report } from './check';
export { explain, type Finding } from './rule';
