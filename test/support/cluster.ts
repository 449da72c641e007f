import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { parse } from 'yaml';
import { isClusterScoped } from '../../lib/api/kinds';
import { eventually } from './eventually';

const GROUPS = {
  v1: 'ConfigMap Event Namespace Node PersistentVolume PersistentVolumeClaim Pod ResourceQuota Secret Service ServiceAccount',
  'apps/v1': 'Deployment StatefulSet',
  'policy/v1': 'PodDisruptionBudget',
  'coordination.k8s.io/v1': 'Lease',
  'storage.k8s.io/v1': 'CSIDriver CSINode StorageClass VolumeAttachment',
  'snapshot.storage.k8s.io/v1': 'VolumeSnapshot VolumeSnapshotClass VolumeSnapshotContent',
  'rbac.authorization.k8s.io/v1': 'ClusterRole ClusterRoleBinding Role RoleBinding',
  'apiextensions.k8s.io/v1': 'CustomResourceDefinition',
  'admissionregistration.k8s.io/v1':
    'ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration',
  'warmfleet.dev/v1alpha1': 'CachePool',
  'tekton.dev/v1alpha1': 'ConcurrencyControl',
  'tekton.dev/v1': 'Pipeline PipelineRun TaskRun',
  'actions.summerwind.dev/v1alpha1': 'HorizontalRunnerAutoscaler RunnerDeployment RunnerSet',
  'actions.github.com/v1alpha1': 'AutoscalingRunnerSet',
};
const API_VERSIONS = Object.fromEntries(
  Object.entries(GROUPS).flatMap(([apiVersion, kinds]) => kinds.split(' ').map((kind) => [kind, apiVersion])),
);

/** `key` is `name`, `namespace/name`, or `namespace/` for a collection. */
export function pathOf(kind: string, key = '', apiVersion = API_VERSIONS[kind]) {
  const [name, namespace] = key.split('/').reverse();
  const plural = `${kind.toLowerCase().replace(/s$/, 'se').replace(/y$/, 'ie')}s`;
  const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
  return [root, namespace && `namespaces/${namespace}`, plural, name].filter(Boolean).join('/');
}

export function keyOf({ kind, metadata }) {
  return metadata.namespace && !isClusterScoped(kind) ? `${metadata.namespace}/${metadata.name ?? ''}` : metadata.name;
}

/** A real API server, as its administrator. Refusals throw an error with the HTTP `code`. */
export class Cluster {
  readonly agent = new https.Agent({ keepAlive: true });
  readonly server: string;
  readonly caFile: string;
  private readonly token: string;
  private readonly ca: Buffer;

  /** `kubeconfig` is one that `startControlPlane` or `one-node` wrote. */
  constructor(readonly kubeconfig = process.env.KUBECONFIG) {
    const { clusters, users } = parse(readFileSync(kubeconfig, 'utf8'));
    ({ server: this.server, 'certificate-authority': this.caFile } = clusters[0].cluster);
    this.token = users[0].user.token;
    this.ca = readFileSync(this.caFile);
  }

  /** Resolves to kubectl's standard output. */
  async kubectl(args: string[], input = '') {
    const env = { ...process.env, KUBECONFIG: this.kubeconfig, KUBECACHEDIR: `${this.kubeconfig}.cache` };
    const running = promisify(execFile)('kubectl', args, { env, maxBuffer: 1 << 28 });
    running.child.stdin.on('error', () => {}).end(input);
    return (await running).stdout;
  }

  /** `as` is a user to impersonate. */
  async request(method: string, path: string, body?, { type = 'application/json', as = '' } = {}) {
    const response = await this.open(method, path, body, {
      'content-type': type,
      ...(as && { 'impersonate-user': as }),
    });
    const answer = await text(response);
    const parsed = response.headers['content-type']?.includes('json') ? JSON.parse(answer) : answer;
    if (response.statusCode < 300) return parsed;
    throw Object.assign(new Error(`${method} ${path}: ${parsed.message ?? parsed}`), { code: response.statusCode });
  }

  /** Null if there is none, which `eventually` does not take for success. */
  get(kind: string, key: string) {
    return this.request('GET', pathOf(kind, key)).catch(nullIfMissing);
  }

  async list(kind: string, namespace = '', query: Record<string, string> = {}) {
    const search = new URLSearchParams(query).toString();
    return (await this.request('GET', `${pathOf(kind, `${namespace}/`)}?${search}`)).items;
  }

  /** `apiVersion` may be left out. */
  create(object, { as = '', dryRun = false } = {}) {
    const { kind, apiVersion = API_VERSIONS[kind], metadata } = object;
    const path = pathOf(kind, isClusterScoped(kind) ? '' : `${metadata.namespace ?? ''}/`, apiVersion);
    const search = `fieldValidation=Strict${dryRun ? '&dryRun=All' : ''}`;
    return this.request('POST', `${path}?${search}`, { ...object, apiVersion }, { as });
  }

  /** A merge patch. One with `status` goes to that subresource. */
  patch(kind: string, key: string, patch, { as = '' } = {}) {
    const path = pathOf(kind, key) + (patch.status ? '/status' : '');
    return this.request('PATCH', path, patch, { type: 'application/merge-patch+json', as });
  }

  /** Succeeds if there is none. */
  async delete(kind: string, key: string, options = {}) {
    return (await this.request('DELETE', pathOf(kind, key), options).catch(nullIfMissing)) ?? undefined;
  }

  /** Strict server-side apply, in the given order, waiting for each CRD and namespace to be usable. */
  async apply(objects, { dryRun = false } = {}) {
    const applied = [];
    for (const object of objects) {
      const { kind, apiVersion = API_VERSIONS[kind], metadata } = object;
      const search = `fieldManager=test&force=true&fieldValidation=Strict${dryRun ? '&dryRun=All' : ''}`;
      const path = `${pathOf(kind, keyOf(object), apiVersion)}?${search}`;
      applied.push(
        await this.request('PATCH', path, { ...object, apiVersion }, { type: 'application/apply-patch+yaml' }),
      );
      if (dryRun) continue;
      if (kind === 'Namespace')
        await eventually(() => this.request('GET', pathOf('ServiceAccount', `${metadata.name}/default`)));
      if (kind === 'CustomResourceDefinition') {
        const { group, versions, names } = object.spec;
        const { name } = versions.find(({ storage }) => storage);
        await eventually(() => this.request('GET', `/apis/${group}/${name}/${names.plural}`));
      }
    }
    return applied;
  }

  /**
   * Calls `onChange(object, type)` for each object of a kind and then for every change, in order and across restarts
   * of the API server. Resolves to a function that stops it.
   */
  async watch(kind: string, onChange: (object, type: string) => void) {
    const stop = new AbortController();
    let known = new Map();
    let version;
    const relist = async () => {
      const { items, metadata } = await this.request('GET', pathOf(kind));
      const before = known;
      known = new Map(items.map((item) => [item.metadata.uid, item]));
      version = metadata.resourceVersion;
      for (const [uid, item] of before) if (!known.has(uid)) onChange(item, 'DELETED');
      for (const [uid, item] of known) {
        if (before.get(uid)?.metadata.resourceVersion === item.metadata.resourceVersion) continue;
        onChange(item, before.has(uid) ? 'MODIFIED' : 'ADDED');
      }
    };
    const follow = async () => {
      if (!version) await relist();
      const path = `${pathOf(kind)}?watch=true&resourceVersion=${version}`;
      const response = await this.open('GET', path, undefined, {}, stop.signal);
      for await (const line of createInterface(response)) {
        const { type, object } = JSON.parse(line);
        version = object?.metadata.resourceVersion;
        if (!version || stop.signal.aborted) break;
        if (type === 'DELETED') known.delete(object.metadata.uid);
        else known.set(object.metadata.uid, object);
        // Outside this loop, so that a listener that throws fails the test instead of passing for a lost connection.
        queueMicrotask(() => onChange(object, type));
      }
      response.destroy();
    };
    await relist();
    void eventually(() => stop.signal.aborted || follow().then(() => false), { within: Infinity, every: 200 });
    return () => stop.abort();
  }

  private open(method: string, path: string, body, headers, signal?: AbortSignal) {
    const payload = body === undefined ? '' : JSON.stringify(body);
    const all = { ...headers, authorization: `Bearer ${this.token}`, 'content-length': Buffer.byteLength(payload) };
    const options = { ca: this.ca, agent: this.agent, method, headers: all, signal };
    return new Promise<import('node:http').IncomingMessage>((resolve, reject) =>
      https
        .request(this.server + path, options, resolve)
        .on('error', reject)
        .end(payload),
    );
  }
}

function nullIfMissing(error) {
  if (error.code !== 404) throw error;
  return null;
}
