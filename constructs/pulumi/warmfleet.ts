import * as pulumi from '@pulumi/pulumi';
import { ApiObject, App } from 'cdk8s';
import { SCALE_SET } from '../../lib/arc/names';
import { declareOrderedDeletion } from '../core/deletion-order';
import { asOneSynthesis, enableRules } from '../core/validation';
import { Member } from './member';
import { orderOf } from './order';
import { Outputs } from './outputs';
import { type KubernetesResource, register } from './resource';

/** A cdk8s app as a Pulumi component, with one child resource for each of its objects. */
export class Warmfleet extends pulumi.ComponentResource {
  /** The children, by kind, namespace and name, such as `RunnerSet/ci/builder` or `CachePool/ci-builds`. */
  readonly resources: ReadonlyMap<string, KubernetesResource>;

  /**
   * @param name starts the name of each child
   * @param build adds charts and constructs to `app`, as in a cdk8s program
   * @param options apply to every child
   */
  constructor(name: string, build: (app: App) => void, options: pulumi.ComponentResourceOptions = {}) {
    // First, so that after a mistake nothing at all is registered.
    const objects = synthesize(name, build);

    // Pulumi hands a component's other options down by itself.
    const { customTimeouts, ignoreChanges, replaceOnChanges, retainOnDelete, ...inherited } = options;
    super('warmfleet:index:Warmfleet', name, {}, inherited);
    const shared = {
      parent: this,
      // The component's own would not order the deletion of a child while the component stays.
      dependsOn: options.dependsOn,
      customTimeouts,
      ignoreChanges,
      replaceOnChanges,
      ...(retainOnDelete !== undefined && { retainOnDelete }),
    };

    const resources = new Map<string, KubernetesResource>();
    for (const { member, inputs, after } of objects) {
      const dependsOn = [...after].flatMap(({ id }) => resources.get(id) ?? []);
      // A URN holds the type of a resource's parent but not its name, so two components would collide without it.
      resources.set(
        member.id,
        register(`${name}:${member.id}`, member, inputs, pulumi.mergeOptions(shared, { dependsOn })),
      );
    }
    this.resources = resources;
    this.registerOutputs();
  }

  /** One child, such as `resource('Deployment/warmfleet/controller')`. Throws if there is none. */
  resource(id: string): KubernetesResource {
    const resource = this.resources.get(id);
    if (resource) return resource;
    throw new Error(`There is no resource "${id}". There are: ${[...this.resources.keys()].sort().join(', ')}.`);
  }
}

function synthesize(name: string, build: (app: App) => unknown) {
  const outputs = new Outputs();
  return outputs.during(() => {
    const app = new App({ resolvers: [outputs] });
    app.synth = () => {
      throw new Error(`${name}: app.synth() would write files that Pulumi does not read. Remove the call.`);
    };
    enableRules(app);
    declareOrderedDeletion(app);
    if (build(app) instanceof Promise) {
      throw new Error(
        `${name}: the function is async, so what it adds after an await would be left out, and deleted from the ` +
          'cluster. Await before new Warmfleet(), or give the promise to fromOutput().',
      );
    }

    const constructs = app.node.findAll();
    for (const each of constructs) if (each instanceof ApiObject && each.kind === SCALE_SET.kind) spareJobs(each);
    return asOneSynthesis(app, () => {
      const members = constructs.filter((each) => each instanceof ApiObject).map((each) => new Member(each));
      const objects = [...orderOf(members)].map(([member, after]) => {
        return { member, after, inputs: outputs.fill(member, member.construct.node.path) };
      });
      const errors = constructs.flatMap(({ node }) => node.validate().map((error) => `[${node.path}] ${error}`));
      if (errors.length > 0) throw new Error(`Validation failed with the following errors:\n  ${errors.join('\n  ')}`);
      refuseTwins(members);
      outputs.refuseLost(name);
      return objects;
    });
  });
}

/** Each child needs a URN of its own, even where the rule `duplicate-object` only warns or is ignored. */
function refuseTwins(members: readonly Member[]): void {
  const paths = new Map<string, string>();
  for (const { id, construct } of members) {
    const other = paths.get(id);
    if (other) throw new Error(`${construct.node.path}: ${other} is also ${id}, so one would be lost. Rename one.`);
    paths.set(id, construct.node.path);
  }
}

/** Pulumi deletes in the foreground, so the garbage collector would take the pods before ARC had let their jobs finish. */
function spareJobs(scaleSet: ApiObject): void {
  scaleSet.metadata.addAnnotation('pulumi.com/deletionPropagationPolicy', 'background');
}
