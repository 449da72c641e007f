import { load } from '../lib/input/load';
import { SECRET } from '../lib/manifest/kinds';
import { isAllRead, NO_INPUT, type Output, printable, readCommandLine } from './command';
import { handedOver, isHelmManager } from '../lib/adopt';

const USAGE = `Usage: kubectl get … -o yaml --show-managed-fields | warmfleet adopt [flags] - | kubectl replace -f -

Prints live objects with the fields that Helm or Flux owns given to another field manager, and nothing else changed.
That manager's next server-side apply then removes what its manifests leave out.

  --field-manager NAME  who will apply the new manifests: kubectl (the default), argocd-controller or kustomize-controller
  --from NAME           an old manager other than Helm or Flux; may be repeated

Exits 0 with objects to replace, and 2 when there are none, input cannot be read or the usage is wrong.`;

const FLAGS = {
  'field-manager': { type: 'string', default: 'kubectl' },
  from: { type: 'string', multiple: true },
  help: { type: 'boolean', short: 'h' },
} as const;

/** Runs `warmfleet adopt`, and returns its exit code. */
export async function runAdopt(args: string[], output: Output = console): Promise<number> {
  const line = readCommandLine({ name: 'adopt', usage: USAGE, flags: FLAGS }, args, output);
  if (typeof line === 'number') return line;
  const { flags, paths, refuse } = line;
  const { 'field-manager': manager, from = [] } = flags;
  if (manager === '') return refuse('--field-manager needs a name.');
  if (paths.length === 0) return refuse(NO_INPUT);

  const { setup, notices } = await load(paths, {}, { has: (object) => !object.is(SECRET) });
  if (!isAllRead(notices, output)) return 2;
  const { objects } = setup.parts;
  const items = objects.flatMap(
    (object) => handedOver(object, (name) => isHelmManager(name) || from.includes(name), manager) ?? [],
  );
  if (items.length > 0) {
    output.log(JSON.stringify({ apiVersion: 'v1', kind: 'List', items }, undefined, 2));
    return 0;
  }
  const managers = new Set(
    objects.flatMap(({ metadata }) =>
      metadata.get('managedFields').items.flatMap((entry) => entry.get('manager').text ?? []),
    ),
  );
  const why =
    managers.size === 0
      ? 'the input has no managedFields. Give it the output of kubectl get -o yaml --show-managed-fields.'
      : `Helm owns no field here. The managers are ${[...managers].join(', ')}: to take over from one, name it with --from.`;
  output.error(printable(`warmfleet adopt: ${why}`));
  return 2;
}
