// What a runner's pod is told about the containers in which `container:` jobs run.
import { isMap } from '../manifest/field';
import { parseJson } from './job-report';

/** In the runner's container: a `JobContainers`, as JSON. */
export const CONTAINERS_VARIABLE = 'WARMFLEET_JOB_CONTAINERS';

/** Where the runner's container hooks read a job pod's template. Until a job starts, the file is a link to the user's. */
export const TEMPLATE_VARIABLE = 'ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE';
export const TEMPLATE_PATH = '/warmfleet/job-pod/template.json';
export const OWN_TEMPLATE_VARIABLE = 'WARMFLEET_JOB_POD_TEMPLATE';

/** The runner's pod, by the downward API. */
export const NODE_VARIABLE = 'WARMFLEET_NODE';
export const CLAIM_VARIABLE = 'WARMFLEET_CLAIM';

export type TextMap = Readonly<Record<string, string>>;

/** One `CacheFolder`. A job's container gets all of it or none. */
export interface Share {
  /** The names of its folders on the disk. */
  readonly folders: readonly string[];
  readonly env: TextMap;
  /** An image may have these files built in, so it is only for an image that can be asked. */
  readonly mayHide?: boolean;
}

export interface JobContainers {
  readonly shares: readonly Share[];
  /** The runner's, since a job's pod must run beside it. */
  readonly nodeSelector?: TextMap;
  readonly tolerations?: readonly unknown[];
}

export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const asMap = (value: unknown) => (isMap(value) ? value : {});

const asTextMap = (value: unknown): TextMap =>
  Object.fromEntries(Object.entries(asMap(value)).map(([key, text]) => [key, String(text)]));

export function parseJobContainers(json = ''): JobContainers {
  const { shares, nodeSelector, tolerations } = asMap(parseJson(json));
  return {
    shares: asList(shares)
      .map(asMap)
      .map(({ folders, env, mayHide }) => ({
        folders: asList(folders).map(String),
        env: asTextMap(env),
        mayHide: mayHide === true,
      })),
    nodeSelector: asTextMap(nodeSelector),
    tolerations: asList(tolerations),
  };
}
