import type { Setup } from '../lib/arc/setup';
import type { Field } from '../lib/manifest/field';
import type { ManifestObject } from '../lib/manifest/object';
import type { Data } from './data';
import type { Scope } from './scope';

/** A fleet of the input. */
export interface InputFleet {
  readonly object: ManifestObject;
  readonly autoscaler?: ManifestObject;
  readonly setup: Setup;
  readonly namespace: string;
  readonly scope: Scope;
}

/** One way to describe a fleet with a construct. */
export interface Reading {
  readonly construct: string;
  /** All but those that describe the pod. */
  readonly props: Data;
  /** The spec to arrive at, in the form in which the construct writes one. */
  readonly spec: Field;
  readonly autoscalerSpec?: Field;
  readonly notes: readonly string[];
  /** The spec with what the construct adds on purpose, which is then no difference. */
  accept(spec: Field, actual: Field, note: (text: string) => void): Field;
}
