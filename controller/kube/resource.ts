import type { V1ObjectMeta, V1Pod } from '@kubernetes/client-node';

/** One of client-node's models as it travels, with timestamps as text. */
export type Wire<T> = T extends Date ? string : T extends object ? { [Key in keyof T]: Wire<T[Key]> } : T;

/** Kubernetes rounds each timestamp down to a second, so what it dates may have happened up to this much later. */
export const TIMESTAMP_STEP = 1000;

export type Metadata = Wire<V1ObjectMeta>;

export interface ApiObject {
  readonly metadata?: Metadata;
}

/** Where objects of type `Raw` are served. */
export interface Resource<Raw extends ApiObject> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  /** Never set. It carries the type from a resource to the calls that use it. */
  readonly shape?: Raw;
}

export const PODS: Resource<Wire<V1Pod>> = { apiVersion: 'v1', kind: 'Pod', plural: 'pods' };

export interface Ref {
  readonly name: string;
  readonly namespace?: string;
}

/** One state of one object: what a guarded write needs. */
export interface Identity extends Ref {
  readonly uid: string;
  readonly resourceVersion: string;
}

export function identityOf({ metadata = {} }: ApiObject): Identity {
  const { name = '', namespace, uid = '', resourceVersion = '' } = metadata;
  return { name, namespace, uid, resourceVersion };
}

export function keyOf({ namespace, name }: Ref): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** Orders two resource versions of one kind. They are decimal numbers of any length. */
export function compareVersions(a: string, b: string): number {
  return a.length - b.length || (a < b ? -1 : Number(a > b));
}
