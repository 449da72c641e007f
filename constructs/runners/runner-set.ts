import type { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { RUNNER_SET } from '../../lib/arc/names';
import { RUNNER_SET_NAME_LABEL } from '../../lib/api/labels';
import { Wave } from '../core/wave';
import { addArcObject } from './arc-object';
import { addAutoscaler } from './legacy/autoscaler';
import { RunnerBase } from './base';
import { legacyRunner } from './legacy/spec';
import { LEGACY_PROPS, type LegacyRunnerProps } from './props';

/** Runners of ARC's legacy controller, each in a StatefulSet of its own. */
export class RunnerSet extends RunnerBase {
  /** The RunnerSet. */
  readonly apiObject: ApiObject;
  /** The HorizontalRunnerAutoscaler, unless the count is fixed. */
  readonly autoscaler: ApiObject | undefined;

  constructor(scope: Construct, id: string, props: LegacyRunnerProps) {
    super(scope, id, props, LEGACY_PROPS);

    // ARC puts this label on the pods anyway, so it selects this fleet and no other.
    const matchLabels = { [RUNNER_SET_NAME_LABEL]: this.name };
    const { config, pod, replicas } = legacyRunner(this, props, [{ prop: 'name', labels: matchLabels }]);
    const spec = {
      ...config,
      replicas,
      selector: { matchLabels },
      serviceName: this.name,
      // In Kubernetes mode ARC overwrites the pod's serviceAccountName with this field, even when it is empty.
      serviceAccountName: config.containerMode && pod.spec.serviceAccountName,
      template: pod,
    };
    const { ignoreRules } = props;
    this.apiObject = addArcObject(this, 'Resource', RUNNER_SET, { spec, wave: Wave.RUNNERS, ignoreRules });
    this.autoscaler = addAutoscaler(this, this.apiObject, props);
  }
}
