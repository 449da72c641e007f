import * as pulumi from '@pulumi/pulumi';
import { getMonitor } from '@pulumi/pulumi/runtime/settings';
import type { App } from 'cdk8s';
import { Warmfleet } from '../../constructs/pulumi';

const idOf = (urn: string) =>
  urn
    .split('::')
    .at(-1)
    .replace(/^fleet:/, '');

/**
 * Runs a program under Pulumi's mocks. Resolves to what it asked of the engine, in order and by resource name.
 * Inputs are as on the wire, where unknowns and secrets can be told from other values.
 */
export async function registered(program: () => unknown, { preview = false } = {}) {
  const mocks = {
    // In a preview, the outputs that a mock leaves out are unknown.
    newResource: ({ name, inputs }) => ({ id: preview ? undefined : name, state: preview ? {} : inputs }),
    call: () => ({}),
  };
  await pulumi.runtime.setMocks(mocks, 'project', 'stack', preview);

  // Mocks are not shown a resource's options and dependencies, which only the monitor gets.
  const monitor = getMonitor();
  const registerResource = monitor.registerResource.bind(monitor);
  const resources = new Map();
  monitor.registerResource = (request, callback) => {
    resources.set(idOf(request.getName()), {
      ...request.toObject(),
      inputs: request.getObject().toJavaScript(),
      after: request.getDependenciesList().map(idOf),
      inputsFrom: request
        .getPropertydependenciesMap()
        .toArray()
        .flatMap(([, [urns = []]]) => urns.map(idOf)),
    });
    return registerResource(request, callback);
  };

  await program();
  await pulumi.runtime.waitForRPCs();
  return resources;
}

/** The children of a component named `fleet`, by id. */
export async function childrenOf(build: (app: App) => void, options: pulumi.ComponentResourceOptions = {}) {
  const resources = await registered(() => new Warmfleet('fleet', build, options));
  return new Map([...resources].filter(([, { custom }]) => custom));
}
