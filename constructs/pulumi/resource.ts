import * as kubernetes from '@pulumi/kubernetes';
import * as pulumi from '@pulumi/pulumi';
import { isMap } from '../../lib/manifest/field';
import type { Member } from './member';

/** The Pulumi resource of one object. `instanceof` with a class of `@pulumi/kubernetes` gives its other outputs. */
export interface KubernetesResource extends pulumi.CustomResource {
  /** The object's metadata, as the cluster has it. */
  readonly metadata: pulumi.Output<kubernetes.types.output.meta.v1.ObjectMeta>;
}

/** Registers an object with Pulumi. `inputs` is its manifest, with Outputs in it. */
export function register(
  name: string,
  member: Member,
  inputs: unknown,
  options: pulumi.CustomResourceOptions,
): KubernetesResource {
  const { apiVersion, kind } = member;
  const args = { ...(isMap(inputs) && inputs), apiVersion, kind };
  const all = pulumi.mergeOptions(optionsFor(member), options);
  const typed = classOf(member);
  if (!typed) return new kubernetes.apiextensions.CustomResource(name, args, all);
  const resource: unknown = Reflect.construct(typed, [name, args, all]);
  if (isKubernetesResource(resource)) return resource;
  throw new Error(`${member.construct.node.path}: Pulumi's class for ${apiVersion} ${kind} is not one for an object.`);
}

/** CustomResource would give a built-in kind the wrong type token, and would not keep a Secret's data secret. */
function classOf({ group, apiVersion, kind }: Member) {
  const version = apiVersion.slice(apiVersion.indexOf('/') + 1);
  const path = [group.split('.')[0] || 'core', version, kind];
  const found = path.reduce((module: unknown, key): unknown => Reflect.get(Object(module), key), kubernetes);
  // Another project's group may start like one of Kubernetes', as `storage.example.com` does.
  const token = `kubernetes:${group || 'core'}/${version}:${kind}`;
  return typeof found === 'function' && Reflect.get(found, '__pulumiType') === token ? found : undefined;
}

function isKubernetesResource(value: unknown): value is KubernetesResource {
  return pulumi.CustomResource.isInstance(value) && 'metadata' in value && pulumi.Output.isInstance(value.metadata);
}

function optionsFor({ group, kind, kept }: Member): pulumi.CustomResourceOptions {
  // Deleting a CRD deletes every object of its kind, those of other stacks too.
  if (kept) return { retainOnDelete: true };
  // These fields are immutable, and the provider knows that only of the first two. A replacement spreads along
  // Outputs, never along dependsOn, so the pool stays, and its disks with it.
  if (group === 'storage.k8s.io' && kind === 'StorageClass') {
    const replaceOnChanges = ['parameters', 'provisioner', 'reclaimPolicy', 'volumeBindingMode'];
    return { deleteBeforeReplace: true, replaceOnChanges };
  }
  return {};
}
