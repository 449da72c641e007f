import type { ApiObject } from 'cdk8s';
import { Construct } from 'constructs';
import type { LabelSelector } from 'kubernetes-types/meta/v1';
import { CONCURRENCY_CONTROL } from '../../lib/api/kinds';
import { CONTROL_LABEL, QUEUED_LABEL } from '../../lib/api/labels';
import { PENDING } from '../../lib/api/tekton';
import { variableFor } from '../../lib/concurrency/key';
import type { WrittenSpec } from '../../lib/concurrency/spec';
import type { IWarmfleetController } from '../controller/reference';
import { Manifest } from '../core/manifest';
import { nameOf, namespaceOf, OBJECT_PROPS, type ObjectProps } from '../core/naming';
import {
  checkProps,
  checkValue,
  CONTROLLER,
  FLAG,
  hasMember,
  type KnownProps,
  LIST,
  MAP,
  optional,
  propError,
  required,
  TEXT,
  TEXT_LIST,
  TEXT_MAP,
} from '../core/props';
import { Wave } from '../core/wave';
import { addPolicies } from './policies';
import { ConcurrencyStrategy } from './strategy';

const TEKTON_USERNAME = 'system:serviceaccount:tekton-pipelines:tekton-pipelines-controller';

export interface ConcurrencyControlProps<
  Param extends string = string,
  Defaulted extends Param = Param,
> extends ObjectProps {
  /** The controller that enforces it. */
  readonly controller: IWarmfleetController;

  /**
   * What happens when a run arrives in a group that is full.
   *
   * @default ConcurrencyStrategy.gracefullyCancel()
   */
  readonly strategy?: ConcurrencyStrategy;

  /**
   * Covers the runs that opt in by label, and groups them by these params. With `[]` they are one group.
   *
   * @default none, and `selector` must be set
   */
  readonly params?: readonly Param[];

  /**
   * Values for params that neither a run nor its Pipeline gives.
   *
   * @default a run that lacks a param is cancelled
   */
  readonly defaults?: Readonly<Record<Defaulted, string>>;

  /**
   * The text of a run's `tekton.dev/concurrency-key` label, such as `$(params.app)-$(params.env)`. Only the params
   * that it uses group runs.
   *
   * @default every param, joined by dashes, or the control's name if there is none
   */
  readonly key?: string;

  /**
   * Covers the runs that have these labels, whether they opt in or not. `{}` covers the whole namespace.
   *
   * @default none, and `params` must be set
   */
  readonly selector?: LabelSelector;

  /**
   * Groups the selected runs by these labels.
   *
   * @default they are one group
   */
  readonly groupBy?: readonly string[];

  /**
   * Lets users cancel a waiting run gracefully, as Pipelines-as-Code does. Tekton then runs its finally tasks at once,
   * without a slot.
   *
   * @default false, so the admission policy lets a waiting run be cancelled only with `Cancelled`
   */
  readonly allowFinallyOutOfTurn?: boolean;

  /**
   * The user that Tekton's controller runs as. The admission policies let it label runs and create child runs.
   *
   * @default "system:serviceaccount:tekton-pipelines:tekton-pipelines-controller"
   */
  readonly tektonUsername?: string;
}

export interface RunOptions {
  /**
   * The run's params that the control does not know.
   *
   * @default none
   */
  readonly otherParams?: Readonly<Record<string, unknown>>;

  /**
   * Whether the run is created Pending. Under a cancelling strategy, `false` starts it at once, even while the controller
   * is down, and beside the finally tasks of the run that it replaces. A queue refuses it.
   *
   * @default true, so it starts only after the runs that it replaces have stopped
   */
  readonly pending?: boolean;
}

/** Fields to spread into a PipelineRun's `spec`. */
export interface RunSpec {
  /** The control's params, and then the others. */
  readonly params?: { readonly name: string; readonly value: unknown }[];
  /** Set for a run that warmfleet starts. */
  readonly status?: 'PipelineRunPending';
}

const PROPS: KnownProps<ConcurrencyControlProps> = {
  ...OBJECT_PROPS,
  allowFinallyOutOfTurn: optional(FLAG),
  controller: required(CONTROLLER),
  defaults: optional(TEXT_MAP),
  groupBy: optional(TEXT_LIST),
  key: optional(TEXT),
  params: optional(TEXT_LIST),
  selector: optional(MAP),
  strategy: optional(hasMember('ConcurrencyStrategy.queue()', 'spec')),
  tektonUsername: optional(TEXT),
};

/** Limits how many Tekton PipelineRuns of a group run at once, by cancelling old ones or queueing new ones. */
export class ConcurrencyControl<Param extends string = never, Defaulted extends Param = never> extends Construct {
  /** The name by which runs opt in. */
  readonly name: string;
  /** The namespace whose runs it covers. */
  readonly namespace: string;
  /** The ConcurrencyControl object. */
  readonly apiObject: ApiObject;
  /** The labels for a run's `metadata`. Those of a selector's `matchExpressions` and of `groupBy` are yours to add. */
  readonly runLabels: Readonly<Record<string, string>>;

  private readonly spec: WrittenSpec;

  constructor(scope: Construct, id: string, props: ConcurrencyControlProps<Param, Defaulted>) {
    super(scope, id);
    checkProps<ConcurrencyControlProps>(this, props, PROPS);
    const { controller, ignoreRules, tektonUsername = TEKTON_USERNAME, allowFinallyOutOfTurn = false } = props;
    const name = (this.name = nameOf(this, props));
    const namespace = (this.namespace = namespaceOf(this, props));
    this.refuseMistakes(props);
    const spec = (this.spec = specOf(name, props));
    this.runLabels = spec.selector
      ? { ...spec.selector.matchLabels, [QUEUED_LABEL]: 'true' }
      : { [CONTROL_LABEL]: name };

    addPolicies(this, { controller, namespace, name, spec, tektonUsername, allowFinallyOutOfTurn, ignoreRules });
    const { apiVersion, kind } = CONCURRENCY_CONTROL;
    const body = { apiVersion, kind, metadata: { name, namespace }, spec };
    this.apiObject = new Manifest(this, 'Resource', body, { wave: Wave.POOLS, ignoreRules });
  }

  /** The params and status for a run's `spec`. In a TriggerTemplate, a value may be `$(tt.params.NAME)`. */
  runSpec(
    values: Readonly<Record<Exclude<Param, Defaulted>, string> & Partial<Record<Defaulted, string>>>,
    options: RunOptions = {},
  ): RunSpec {
    checkProps(this, options, { otherParams: optional(MAP), pending: optional(FLAG) }, "runSpec()'s options");
    const { otherParams = {}, pending = true } = options;
    const declared = this.spec.params?.map(({ name }) => name) ?? [];
    const stray = Object.keys(values).find((name) => !declared.includes(name));
    if (stray !== undefined) {
      throw propError(this, `runSpec() got the param ${stray}, which groups nothing here. Move it to otherParams.`);
    }
    const given = new Map(Object.entries<unknown>(values));
    for (const { name, default: fallback } of this.spec.params ?? []) {
      if (given.has(name) && fallback === undefined) checkValue(this, `runSpec()'s ${name}`, given.get(name), TEXT);
    }
    const twice = Object.keys(otherParams).find((name) => declared.includes(name));
    if (twice !== undefined) {
      throw propError(
        this,
        `otherParams has ${twice}, a param of this control. Move it to runSpec()'s first argument.`,
      );
    }
    const params = Object.entries<unknown>({ ...values, ...otherParams })
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => ({ name, value }));
    return { ...(params.length > 0 && { params }), ...(pending && { status: PENDING }) };
  }

  private refuseMistakes(props: ConcurrencyControlProps<Param, Defaulted>): void {
    const { controller, params = [], defaults = {}, selector = {} } = props;
    // Labels written straight into it would leave `{}`, which covers every run in the namespace.
    checkProps(this, selector, { matchLabels: optional(TEXT_MAP), matchExpressions: optional(LIST) }, 'selector');
    if (!controller.concurrency) {
      throw propError(this, 'the controller has concurrency: false, so nothing would enforce this. Remove that prop.');
    }
    const stray = Object.keys(defaults).find((name) => !params.some((param) => param === name));
    if (stray !== undefined) {
      throw propError(this, `defaults has ${stray}, which is not in params, so it would never be used. Add it there.`);
    }
    if (controller.admissionPolicies) return;
    const refuse = (prop: string) =>
      propError(this, `${prop} is for a policy, and the controller has admissionPolicies: false. Remove either prop.`);
    const holds = controller.mutatingAdmissionPolicy && props.strategy?.spec.strategy === 'Queue';
    if (props.allowFinallyOutOfTurn === false) throw refuse('allowFinallyOutOfTurn: false');
    if (props.tektonUsername !== undefined && !holds) throw refuse('tektonUsername');
  }
}

function specOf<Param extends string, Defaulted extends Param>(
  name: string,
  props: ConcurrencyControlProps<Param, Defaulted>,
): WrittenSpec {
  const { params, selector, groupBy, strategy = ConcurrencyStrategy.gracefullyCancel() } = props;
  const defaults = new Map(Object.entries<string>(props.defaults ?? {}));
  return {
    params: unlessEmpty(params?.map((param) => ({ name: param, default: defaults.get(param) }))),
    key: props.key ?? (params && (params.map(variableFor).join('-') || name)),
    selector: selector && {
      matchLabels: unlessEmpty(selector.matchLabels),
      matchExpressions: unlessEmpty(
        selector.matchExpressions?.map((each) => ({ ...each, values: unlessEmpty(each.values) })),
      ),
    },
    groupBy: unlessEmpty(groupBy),
    ...strategy.spec,
  };
}

/** The API server drops an empty list or map from a policy, which a diff would then show. */
function unlessEmpty<T extends object>(value: T | undefined): T | undefined {
  return value && Object.keys(value).length > 0 ? value : undefined;
}
