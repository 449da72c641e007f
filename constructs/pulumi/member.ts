import type { ApiObject } from 'cdk8s';
import { SYNC_OPTIONS, SYNC_WAVE } from '../../lib/api/labels';
import { ManifestObject } from '../../lib/manifest/object';
import { plainJson } from '../core/validation';
import { Wave } from '../core/wave';

/** One object of an app, as its finished manifest describes it. */
export class Member extends ManifestObject {
  /** Such as `RunnerSet/ci/builder` or `CachePool/ci-builds`. */
  readonly id = [this.kind, this.namespace, this.name].filter(Boolean).join('/');

  private readonly annotations = this.metadata.get('annotations');

  readonly wave = Number.parseInt(this.annotations.get(SYNC_WAVE).text ?? '', 10) || Wave.SUPPORT;

  /** Whether it stays in the cluster when the rest is deleted. */
  readonly kept = /(^|,)\s*Delete=false\s*(,|$)/.test(this.annotations.get(SYNC_OPTIONS).text ?? '');

  constructor(readonly construct: ApiObject) {
    super(plainJson(construct));
  }
}
