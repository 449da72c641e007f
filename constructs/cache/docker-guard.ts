import type { Container } from 'kubernetes-types/core/v1';

// A node that dies mid-write can leave a store on which dockerd never starts again, and that disk would fail every
// runner that gets it. So each start leaves a mark that goes when dockerd first answers, and whoever finds the mark of
// an earlier start drops the store. How dockerd stopped is no guide: inside the runner it is killed after every job.

/** Holds the mark. It is apart from the store, which the runner's user may not enter. */
export const DOCKER_START = { folder: 'docker-start', path: '/warmfleet/docker-start' };

export const DOCKER_DATA = '/var/lib/docker';

export const START_MARK = 'unanswered';

export const DROPPING_STORE =
  'warmfleet: dropping docker from the cache disk: dockerd did not come up the last time it was started on it';

const MARK = `${DOCKER_START.path}/${START_MARK}`;

/** A dockerd that listens elsewhere says so in an argument that its client also takes. */
const WATCH = `host=
for argument; do case $argument in --host=unix:*) host=$argument ;; esac; done
touch ${MARK}
{ until docker $host version; do sleep 1; done; rm -f ${MARK}; } >/dev/null 2>&1 &
`;

/** A sidecar restarts within its pod, where no init container runs again, so it looks for the mark itself. */
const SIDECAR = `if [ -e ${MARK} ]; then
  echo "${DROPPING_STORE}"
  rm -rf ${DOCKER_DATA}/*
fi
${WATCH}exec "$(command -v dockerd-entrypoint.sh || echo env)" "$@"
`;

export type DockerGuard = Pick<Container, 'command' | 'lifecycle'>;

/** For a container whose arguments are dockerd's command line. */
export const SIDECAR_GUARD: DockerGuard = { command: ['sh', '-c', SIDECAR, 'guard-dockerd'] };

/** For a runner that starts dockerd itself. Its pod ends if dockerd does not answer, and the next one finds the mark. */
export const RUNNER_GUARD: DockerGuard = { lifecycle: { postStart: { exec: { command: ['sh', '-c', WATCH] } } } };
