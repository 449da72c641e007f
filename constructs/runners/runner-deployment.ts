import type { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { RUNNER_DEPLOYMENT } from '../../lib/arc/names';
import { CACHE_GATE } from '../../lib/api/labels';
import { propError } from '../core/props';
import { Wave } from '../core/wave';
import { addArcObject } from './arc-object';
import { addAutoscaler } from './legacy/autoscaler';
import { RunnerBase } from './base';
import { legacyRunner } from './legacy/spec';
import { LEGACY_PROPS, type LegacyRunnerProps } from './props';

/** Runners of ARC's legacy controller. Unlike a RunnerSet, it lets running jobs finish when its pod changes. */
export class RunnerDeployment extends RunnerBase {
  /** The RunnerDeployment. */
  readonly apiObject: ApiObject;
  /** The HorizontalRunnerAutoscaler, unless the count is fixed. */
  readonly autoscaler: ApiObject | undefined;

  constructor(scope: Construct, id: string, props: LegacyRunnerProps) {
    super(scope, id, props, LEGACY_PROPS);

    const { config, pod, replicas } = legacyRunner(this, props);
    if (props.cache && pod.spec.schedulingGates?.some(({ name }) => name === CACHE_GATE)) {
      throw propError(
        this,
        `cache.pool is ${props.cache.pool.node.path}, whose placement is WARMEST_FIRST, but a RunnerDeployment ` +
          'cannot give its pods the scheduling gate that this needs. Use a RunnerSet or a RunnerScaleSet, or a ' +
          'pool with Placement.SCHEDULER.',
      );
    }
    const spec = { replicas, template: { metadata: pod.metadata, spec: { ...config, ...pod.spec } } };
    const { ignoreRules } = props;
    this.apiObject = addArcObject(this, 'Resource', RUNNER_DEPLOYMENT, { spec, wave: Wave.RUNNERS, ignoreRules });
    this.autoscaler = addAutoscaler(this, this.apiObject, props);
  }
}
