// The template from which the runner's container hooks make a job's pod. They append its volumes, and the `env` and
// `volumeMounts` of its container `$job`. Any other field takes the place of theirs.
import { copyFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isSwitchedOff, JOB_PATH, LIVE, NOTES, SCRIPTS_PATH, SWITCH } from '../../lib/api/disk';
import {
  asList,
  asMap,
  CLAIM_VARIABLE,
  CONTAINERS_VARIABLE,
  NODE_VARIABLE,
  parseJobContainers,
  TEMPLATE_VARIABLE,
} from '../../lib/api/job-containers';
import { parseJson } from '../../lib/api/job-report';
import { RUNNER_HOME, RUNNER_ID } from '../../lib/arc/names';
import { isMap } from '../../lib/manifest/field';
import { isWithin } from '../actions/step';
import { writeNote } from '../files/notes';
import type { Runner } from '../hooks';
import { GRANT } from '../protocol';
import { overlap, type View, viewOf } from './view';

const [DISK, SCRATCH] = ['warmfleet-cache', 'warmfleet-scratch'];

/** Among the notes: a copy of what adapts the job's actions, since a pod cannot mount another's emptyDir. */
const PROGRAM = 'job-pod';

/** Where the runner tells a job's container to find a tool cache that is outside the work folder. */
const TOOL_CACHE = '/__t';

/**
 * The texts in one field of the job, as the runner has logged it. The hook is told nothing else of `container:` or `env`.
 * A masked secret can break the log's JSON, so this goes by its indentation.
 */
function textsIn(log: string, field: string): string[] {
  const [, value = ''] = new RegExp(`^  ("${field}": .*?)^(?:  "|\\S)`, 'ims').exec(log) ?? [];
  return [...value.matchAll(/"(?:lit|bool|key|value|jobContainer)": "?([^{\r\n]*?)"?,?$/gim)].map(
    ([, text = '']) => text,
  );
}

export function writeJobPodTemplate(runner: Runner, log: string, program: string): void {
  const { variables, notes, jobFolder, say } = runner;
  const { [TEMPLATE_VARIABLE]: path, [NODE_VARIABLE]: node, [CLAIM_VARIABLE]: claimName } = variables;
  if (!path || !node || !claimName || !existsSync(join(jobFolder, GRANT))) return;
  const written = textsIn(log, 'jobContainer');
  if (log.includes('Job message:') && !/^  "jobContainer": (?!null)/im.test(log)) return;
  const isOff = [textsIn(log, 'environmentVariables'), written].some((texts) =>
    texts.some((text, index) => text === SWITCH && isSwitchedOff({ [SWITCH]: texts[index + 1] })),
  );
  if (isOff || isSwitchedOff(variables)) return;

  const own = parseJson(readFileSync(path, 'utf8'));
  if (!isMap(own))
    return say("a job's pod gets no kept folder, as the fleet's template for it is not written as JSON.");
  const spec = asMap(own.spec);
  const { nodeSelector = {}, tolerations = [] } = parseJobContainers(variables[CONTAINERS_VARIABLE]);
  const isElsewhere = Object.entries(asMap(spec.nodeSelector)).some(([key, value]) => nodeSelector[key] !== value);
  if (isElsewhere || spec.nodeName || asMap(spec.affinity).nodeAffinity) {
    return say(
      "a job's pod gets no kept folder, as the fleet's template may place it on another node than the disk's.",
    );
  }

  const containers = asList(spec.containers).map(asMap);
  const job = containers.find(({ name }) => name === '$job') ?? { name: '$job' };
  const fieldsOf = (list: unknown, field: string) => asList(list).map((entry) => String(asMap(entry)[field]));
  const names = [...fieldsOf(job.env, 'name'), ...written].map((name) => name.toLowerCase());
  const taken = [...fieldsOf(job.volumeMounts, 'mountPath'), ...written.flatMap((text) => text.split(':')[1] ?? [])];
  const mountsAt = (target: string) => taken.some((each) => each.startsWith('/') && overlap(each, target));
  const view = viewOf(variables, {
    // HOME is the image's here. A folder with no variable is found only in the home of root, whom most images run as.
    homeFor: ({ env }) => (Object.values(env).some((value) => value.includes(RUNNER_HOME)) ? RUNNER_HOME : '/root'),
    cargoHome: '/usr/local/cargo',
    hasAliases: false,
    sets: (name) => names.includes(name.toLowerCase()),
    mountsAt,
    // Playwright's and Cypress's own images have their browsers built in.
    refuses: ({ mayHide, folders: [folder = ''] }) =>
      mayHide === true || (/^(playwright|cypress)$/.test(folder) && written.some((text) => text.includes(folder))),
  });
  const hasToolCache = variables.RUNNER_TOOL_CACHE === '/opt/hostedtoolcache' && !mountsAt(TOOL_CACHE);

  mkdirSync(join(notes, PROGRAM), { recursive: true });
  copyFileSync(program, join(notes, PROGRAM, 'disk.cjs'));
  copyFileSync(join(jobFolder, GRANT), join(notes, PROGRAM, GRANT));
  const env = Object.entries(view.env).map(([name, value]) => ({ name, value: value.split('$').join('$$') }));
  const volumeMounts = [...asList(job.volumeMounts), ...mountsOf(view, hasToolCache ? [TOOL_CACHE] : [])];
  const onNode = { nodeSelectorTerms: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] }] };
  const ours = {
    containers: [
      { ...job, env: [...env, ...asList(job.env)], volumeMounts },
      ...containers.filter((each) => each !== job),
    ],
    volumes: [
      ...asList(spec.volumes),
      { name: DISK, persistentVolumeClaim: { claimName } },
      { name: SCRATCH, emptyDir: {} },
    ],
    affinity: { ...asMap(spec.affinity), nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: onNode } },
    tolerations: unique([...asList(spec.tolerations), ...tolerations]),
    // With the hooks' own fsGroup, the kubelet would give every file on the disk to that group in each job.
    securityContext: {
      ...asMap(spec.securityContext ?? { supplementalGroups: [RUNNER_ID] }),
      fsGroupChangePolicy: 'OnRootMismatch',
    },
  };
  writeNote(path, JSON.stringify({ ...own, spec: { ...spec, ...ours } }));
  say(
    `a job's pod runs on this node, with the kept folders ${view.folders.join(', ') || 'left out'}. ` +
      `To leave it as it is, set ${SWITCH}: false in container.env.`,
  );
}

function mountsOf({ mounts, scratch }: View, more: readonly string[]): object[] {
  // A tool writes beside its kept folders, and the container runtime would make their parent for root alone.
  const parents = mounts.map(({ target }) => dirname(target)).filter((path) => isWithin(dirname(path), RUNNER_HOME));
  return [
    ...unique([...scratch, ...parents, ...more]).map((mountPath, index) => ({
      name: SCRATCH,
      mountPath,
      subPath: String(index),
    })),
    ...mounts.map(({ subPath, target }) => ({ name: DISK, mountPath: target, subPath: join(LIVE, subPath) })),
    ...[SCRIPTS_PATH, JOB_PATH].map((mountPath) => ({
      name: DISK,
      mountPath,
      subPath: join(NOTES, PROGRAM),
      readOnly: true,
    })),
  ];
}

function unique<T>(list: readonly T[]): T[] {
  return [...new Map(list.map((each) => [JSON.stringify(each), each])).values()];
}
