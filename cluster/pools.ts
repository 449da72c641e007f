// The pools of a cluster, with what the controller has noted on their volumes.
import { type JobRecord, parseJobRecord } from '../lib/api/job-record';
import { parseReport, type Report } from '../lib/api/job-report';
import { CACHE_POOL } from '../lib/api/kinds';
import {
  DISCARD_ANNOTATION,
  DISK_ANNOTATION,
  JOB_ANNOTATION_PREFIX,
  PURGE_ANNOTATION,
  RETIRED_ANNOTATION,
} from '../lib/api/labels';
import { RESTORE_CLASS_SUFFIX, WORK_CLASS_SUFFIX } from '../lib/api/pool-defaults';
import { lagsBehind, parsePoolPurge, type PoolPurge } from '../lib/api/purges';
import type { Field } from '../lib/manifest/field';
import { listed } from '../lib/manifest/spelling';
import type { Kubectl } from './kubectl';

export interface ClusterDisk {
  readonly name: string;
  /** A parked disk has a snapshot, or is a clone that is being made. */
  readonly state: 'in use' | 'returning' | 'idle' | 'parked' | 'retiring';
  readonly bytes: number;
  readonly created: number;
  readonly discarded: boolean;
  /** What its last pod said of it. */
  readonly report: Report;
  readonly jobs: readonly JobRecord[];
}

export interface ClusterPool {
  readonly name: string;
  readonly namespaces: readonly string[];
  readonly className: string;
  readonly cloneFrom: string | undefined;
  readonly ready: { readonly status?: string; readonly message?: string };
  readonly purge: PoolPurge | undefined;
  readonly disks: readonly ClusterDisk[];
}

/** The caller named something that the cluster does not have. */
export class NotFound extends Error {}

export async function readPools(kubectl: Kubectl): Promise<ClusterPool[]> {
  const [pools, volumes] = await Promise.all([
    kubectl.list(`/apis/${CACHE_POOL.apiVersion}/${CACHE_POOL.plural}`),
    kubectl.list('/api/v1/persistentvolumes'),
  ]);
  return pools.map((pool) => {
    const className = pool.get('spec', 'storageClassName').text ?? '';
    const classes = ['', WORK_CLASS_SUFFIX, RESTORE_CLASS_SUFFIX].map((suffix) => className + suffix);
    const ready = pool.get('status', 'conditions').items.find((each) => each.get('type').text === 'Ready');
    return {
      name: pool.get('metadata', 'name').text ?? '',
      namespaces: pool.get('spec', 'namespaces').texts,
      className,
      cloneFrom: pool.get('spec', 'cloneFrom').text,
      ready: { status: ready?.get('status').text, message: ready?.get('message').text },
      purge: parsePoolPurge(pool.get('metadata', 'annotations', PURGE_ANNOTATION).text),
      disks: volumes.filter((volume) => classes.includes(classOf(volume))).map((volume) => diskOf(volume, className)),
    };
  });
}

const classOf = (volume: Field) => volume.get('spec', 'storageClassName').text ?? '';

function diskOf(volume: Field, className: string): ClusterDisk {
  const annotations = volume.get('metadata', 'annotations');
  const phase = volume.get('status', 'phase').text;
  const inPool = phase === 'Bound' ? 'in use' : phase === 'Available' ? 'idle' : 'returning';
  return {
    name: volume.get('metadata', 'name').text ?? '',
    state: annotations.get(RETIRED_ANNOTATION).isSet ? 'retiring' : classOf(volume) === className ? inPool : 'parked',
    bytes: volume.get('spec', 'capacity', 'storage').amount ?? 0,
    created: Date.parse(volume.get('metadata', 'creationTimestamp').text ?? ''),
    discarded: annotations.get(DISCARD_ANNOTATION).text === 'true',
    report: parseReport(annotations.get(DISK_ANNOTATION).text),
    jobs: annotations.members.flatMap(({ key, text }) =>
      String(key).startsWith(JOB_ANNOTATION_PREFIX) ? (parseJobRecord(text) ?? []) : [],
    ),
  };
}

/** The pool of this name, or all if there is no name. */
export function poolsNamed(pools: readonly ClusterPool[], name: string | undefined): readonly ClusterPool[] {
  const chosen = pools.filter((pool) => name === undefined || pool.name === name);
  if (chosen.length > 0) return chosen;
  if (pools.length === 0) throw new NotFound('the cluster has no CachePool.');
  throw new NotFound(
    `there is no pool "${name}". The cluster has ${listed(
      pools.map((pool) => pool.name),
      'and',
    )}.`,
  );
}

/** The disks that may still hold files of the pool's last purge. */
export const unpurgedIn = ({ disks, purge }: ClusterPool) =>
  disks.filter(({ report, created }) => lagsBehind(purge, { applied: report.disk?.purge, created }));

/** GitHub ignores case in names. */
export const isRepository = (name: string | undefined, wanted: string) => name?.toLowerCase() === wanted.toLowerCase();
