// Where the cache scripts expect things in a container.
export const SCRIPTS_PATH = '/warmfleet/scripts';
export const STATE_PATH = '/warmfleet/state';
export const DISK_PATH = '/warmfleet/disk';
export const PARENTS_PATH = '/warmfleet/parents';
