import type { ApiObject, ApiObjectMetadata } from 'cdk8s';
import type { Kind } from '../../lib/api/kinds';
import { canonical } from '../core/canonical';
import { Manifest, type ManifestOptions } from '../core/manifest';
import type { RunnerBase } from './base';

interface ArcObject extends ManifestOptions {
  readonly metadata?: ApiObjectMetadata;
  readonly spec: object;
}

/** One of ARC's objects, named after the fleet unless its metadata has a name. */
export function addArcObject(fleet: RunnerBase, id: string, { apiVersion, kind }: Kind, object: ArcObject): ApiObject {
  const metadata = { name: fleet.name, ...object.metadata, namespace: fleet.namespace };
  return new Manifest(fleet, id, { apiVersion, kind, metadata, spec: canonical(object.spec) }, object);
}
