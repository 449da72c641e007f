import { ApiObject } from 'cdk8s';
import type { IResource } from 'cdk8s-plus-27';
import { Construct } from 'constructs';
import { isMap } from '../../lib/manifest/field';
import { nameOf, namespaceOf, type ObjectProps } from '../core/naming';
import { checkProps, checkValue, type KnownProps, propError, TEXT, throwUnlessIgnored } from '../core/props';

/** What a RunnerSet, a RunnerDeployment and a RunnerScaleSet have in common. One of them is called a fleet. */
export abstract class RunnerBase extends Construct {
  /** The object's name, which the runners also answer to in `runs-on`. */
  readonly name: string;
  /** The namespace that the runners are in. */
  readonly namespace: string;
  /** @internal */
  readonly ignoreRules: readonly string[] | undefined;

  constructor(scope: Construct, id: string, props: ObjectProps, known: KnownProps<ObjectProps>) {
    super(scope, id);
    checkProps(this, props, known);
    this.ignoreRules = props.ignoreRules;
    this.name = nameOf(this, props);
    this.namespace = namespaceOf(this, props);
  }
}

/** The name of a Secret, ConfigMap or ServiceAccount. A reference has no namespace, so a wrong one would not show later. */
export function localName(fleet: RunnerBase, prop: string, resource: IResource): string {
  if (typeof resource !== 'object' || !isMap(resource.node)) {
    // The value stays out of the message: it may be the credential itself.
    throw propError(
      fleet,
      `${prop} is ${typeof resource === 'object' ? 'a plain object' : `a ${typeof resource}`}, but only a reference can go into a manifest. ` +
        'Pass a cdk8s-plus object, such as Secret.fromSecretName(chart, id, name).',
    );
  }
  checkValue(fleet, `the name in ${prop}`, resource.name, TEXT);
  const object = resource.node.defaultChild;
  const namespace = object instanceof ApiObject ? object.metadata.namespace : undefined;
  if (namespace === undefined || namespace === fleet.namespace) return resource.name;
  throwUnlessIgnored(
    fleet,
    fleet,
    'reference-in-other-namespace',
    `${prop} is ${resource.node.path} in the namespace "${namespace}", where runners in "${fleet.namespace}" ` +
      `cannot use it. Create it in "${fleet.namespace}".`,
  );
  return resource.name;
}

const CLASS_OF = { scaling: 'Scaling', containerMode: 'ContainerMode' };

/** Types keep a kind's unsupported modes out, but tsx and plain JavaScript run without checking them. */
export function requireMode(
  fleet: RunnerBase,
  prop: keyof typeof CLASS_OF,
  given: { mode: string },
  modes: string[],
): void {
  if (modes.includes(given.mode)) return;
  const call = (mode: string) => `${CLASS_OF[prop]}.${mode}()`;
  throw propError(
    fleet,
    `${prop} is ${given.mode ? call(given.mode) : JSON.stringify(given)}, which ARC cannot do for this kind of ` +
      `runner. Use one of ${modes.map(call).join(', ')}.`,
  );
}
