import { isDindImage, RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET, stockUserOf } from './names';
import { Field } from '../manifest/field';
import { groupBy, type Manifests, memoize } from '../manifest/manifests';
import type { ManifestObject } from '../manifest/object';

/** A container as it will run, with what ARC copies into it from elsewhere in the spec. */
export interface Container {
  readonly name: string;
  /** Its entry in the manifest. Absent for a container that ARC adds. */
  readonly declared?: Field;
  readonly env: readonly Field[];
  readonly mounts: readonly Field[];
  readonly envFrom: Field;
  readonly pullPolicy: Field;
  readonly requests: Field;
  readonly limits: Field;
  /** An init container that ends before the job starts. */
  readonly prepares: boolean;
}

export type Mode = 'none' | 'sidecar' | 'dockerInRunner' | 'kubernetes';

export const SCOPES = ['repository', 'organization', 'enterprise'] as const;
export const LAYER_STORE = '/var/lib/docker';

/** Each shorthand of a RunnerDeployment, with the container and the field that it fills in. */
export const SHORTHANDS = [
  ['env', 'runner', 'env'],
  ['envFrom', 'runner', 'envFrom'],
  ['imagePullPolicy', 'runner', 'imagePullPolicy'],
  ['resources.limits', 'runner', 'resources.limits'],
  ['resources.requests', 'runner', 'resources.requests'],
  ['dockerEnv', 'docker', 'env'],
  ['dockerVolumeMounts', 'docker', 'volumeMounts'],
  ['dockerdContainerResources.limits', 'docker', 'resources.limits'],
  ['dockerdContainerResources.requests', 'docker', 'resources.requests'],
] as const;

const NOWHERE = new Field(undefined);

/** A RunnerDeployment, RunnerSet or scale set, read so that one rule can serve all three. */
export class Fleet {
  readonly isScaleSet: boolean;
  readonly isDeployment: boolean;
  /** The pod spec, or what a RunnerDeployment has in its place. */
  readonly pod: Field;
  /** Where the scope, the labels and the Docker settings are. */
  readonly config: Field;
  readonly mode: Mode;
  readonly containers: readonly Container[];
  readonly runner: Container;

  constructor(readonly object: ManifestObject) {
    this.isScaleSet = object.is(SCALE_SET);
    this.isDeployment = object.is(RUNNER_DEPLOYMENT);
    this.pod = object.spec.get('template', 'spec');
    this.config = this.isDeployment ? this.pod : object.spec;
    const main = this.isScaleSet ? this.pod.get('containers').items.map(declaredContainer) : this.legacyContainers();
    this.containers = [
      ...main,
      ...[...this.pod.get('sidecarContainers').items, ...this.pod.get('initContainers').items].map(declaredContainer),
    ];
    this.runner = main.find(({ name }) => name === 'runner') ?? addedContainer('runner');
    this.mode = this.isScaleSet ? this.scaleSetMode() : legacyMode(this.config);
  }

  /** The container whose job it is to run dockerd. */
  get dockerd(): Container | undefined {
    if (this.mode === 'dockerInRunner') return this.runner;
    if (this.mode !== 'sidecar') return undefined;
    return this.containers.find((container) =>
      this.isScaleSet ? runsDockerd(container) : container.name === 'docker',
    );
  }

  /** Where the runner's image is set. A legacy kind's own field beats the container's. */
  get image(): Field {
    const own = this.config.get('image');
    return own.text === undefined ? (this.runner.declared?.get('image') ?? own) : own;
  }

  /** The runner's uid: as set, or else that of a stock image. */
  get user(): number | undefined {
    const setOn = (owner?: Field) => owner?.get('securityContext', 'runAsUser').number;
    return setOn(this.runner.declared) ?? setOn(this.pod) ?? stockUserOf(this.image.text ?? '');
  }

  /** Whose jobs it runs, such as `organization acme` or `repository acme/api`. */
  get scope(): string | undefined {
    if (!this.isScaleSet) {
      const scope = SCOPES.find((key) => this.config.get(key).text !== undefined);
      return scope && `${scope} ${this.config.get(scope).text}`;
    }
    const [first, second] = this.address?.path ?? [];
    if (first === undefined) return undefined;
    if (second === undefined) return `organization ${first}`;
    return first.toLowerCase() === 'enterprises' ? `enterprise ${second}` : `repository ${first}/${second}`;
  }

  /** A scale set's `githubConfigUrl`, if it is a web address. */
  get address(): { host: string; path: string[] } | undefined {
    const text = this.config.get('githubConfigUrl').text ?? '';
    if (!/^https?:\/\/\S+$/i.test(text) || !URL.canParse(text)) return undefined;
    const { host, pathname } = new URL(text);
    return { host, path: pathname.split('/').filter((part) => part !== '') };
  }

  private legacyContainers(): Container[] {
    const declared = this.pod.get('containers').items.map(declaredContainer);
    const mode = legacyMode(this.config);
    const has = (name: string) => declared.some((container) => container.name === name);
    const containers = [
      ...(has('runner') ? [] : [addedContainer('runner')]),
      ...declared.filter(({ name }) => name !== 'docker' || mode !== 'kubernetes'),
      ...(has('docker') || mode !== 'sidecar' ? [] : [addedContainer('docker')]),
    ];
    if (!this.isDeployment) return containers;

    // A RunnerDeployment's shorthands fill in only what a container leaves empty, and skip a container that ARC adds beside declared ones.
    return containers.map(({ name, declared: own }, index) => {
      const fills = own !== undefined || declared.length === 0;
      const container = containerOf(name, own, (path) => {
        const field = own?.get(...path.split('.')) ?? NOWHERE;
        const [shorthand] = SHORTHANDS.find(([, target, filled]) => target === name && filled === path) ?? [];
        return fills && shorthand && field.isEmpty ? this.pod.get(...shorthand.split('.')) : field;
      });
      return index === 0
        ? { ...container, mounts: [...container.mounts, ...this.pod.get('volumeMounts').items] }
        : container;
    });
  }

  private scaleSetMode(): Mode {
    const hooks = variable(this.runner, 'ACTIONS_RUNNER_CONTAINER_HOOKS')?.get('value').text;
    if (hooks?.includes('/k8s')) return 'kubernetes';
    return this.containers.some(runsDockerd) ? 'sidecar' : 'none';
  }
}

function legacyMode(config: Field): Mode {
  if (config.get('containerMode').text === 'kubernetes') return 'kubernetes';
  if (config.get('dockerdWithinRunnerContainer').value === true) return 'dockerInRunner';
  return config.get('dockerEnabled').value === false ? 'none' : 'sidecar';
}

function containerOf(name: string, declared: Field | undefined, read: (path: string) => Field): Container {
  return {
    name,
    declared,
    env: read('env').items,
    mounts: read('volumeMounts').items,
    envFrom: read('envFrom'),
    pullPolicy: read('imagePullPolicy'),
    requests: read('resources.requests'),
    limits: read('resources.limits'),
    prepares: declared?.parent?.key === 'initContainers' && declared.get('restartPolicy').text !== 'Always',
  };
}

export const declaredContainer = (declared: Field) =>
  containerOf(declared.get('name').text ?? '', declared, (path) => declared.get(...path.split('.')));

export const addedContainer = (name: string) => containerOf(name, undefined, () => NOWHERE);

function runsDockerd({ name, declared, prepares }: Container): boolean {
  if (prepares || name === 'runner' || !declared) return false;
  const [program] = [...declared.get('command').texts, ...declared.get('args').texts];
  return name === 'dind' || program === 'dockerd' || isDindImage(declared.get('image').text ?? '');
}

/** A container's entry for an environment variable. Of several, the last counts. */
export function variable({ env }: Container, name: string): Field | undefined {
  return env.findLast((entry) => entry.get('name').text === name);
}

/** Where a mount is, without a closing slash. */
export function pathOf(mount: Field): string {
  return (mount.get('mountPath').text ?? '').replace(/(?<=.)\/$/, '');
}

export function isPrivileged({ declared }: Container): boolean {
  return declared?.get('securityContext', 'privileged').value === true;
}

/** Sysbox, Kata and user namespaces can run dockerd without privilege. */
export function isSandboxed({ pod }: Fleet): boolean {
  return pod.get('runtimeClassName').isSet || pod.get('hostUsers').value === false;
}

export const isFleet = (object: ManifestObject) =>
  [SCALE_SET, RUNNER_DEPLOYMENT, RUNNER_SET].some((kind) => object.is(kind));

export const fleets = memoize(({ all }) => all.filter(isFleet).map((object) => new Fleet(object)));

export const legacyFleets = (manifests: Manifests) => fleets(manifests).filter(({ isScaleSet }) => !isScaleSet);
export const scaleSets = (manifests: Manifests) => fleets(manifests).filter(({ isScaleSet }) => isScaleSet);
export const runnerSets = (manifests: Manifests) => legacyFleets(manifests).filter(({ isDeployment }) => !isDeployment);

/** For rules that compare fleets: a second copy of one object is reported by `duplicate-object`, and does not clash with the first. */
export const distinctFleets = memoize(
  (manifests) => new Set([...groupBy(fleets(manifests), ({ object }) => object.title).values()].map(([one]) => one)),
);
