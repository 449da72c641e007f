import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Kubectl, KubectlError } from '../../cluster/kubectl';
import { readPools } from '../../cluster/pools';
import { recordPurge } from '../../cluster/purge';

/** Disks of these names, of which `going` is deleted just before it is annotated, and `guarded` may not be changed. */
class ModelKubectl extends Kubectl {
  readonly disks = new Map<string, Record<string, string>>();

  constructor(...names: string[]) {
    super({});
    for (const name of names) this.disks.set(name, {});
  }

  override async run([verb, ...args]: readonly string[]) {
    if (verb === 'annotate') this.annotate(args.slice(2, -1));
    if (verb !== 'get') return '';
    const spec = { storageClassName: 'ci', namespaces: [] };
    const objects = args[1].includes('cachepools') ? [['ci', {}]] : [...this.disks];
    return JSON.stringify({ items: objects.map(([name, annotations]) => ({ metadata: { name, annotations }, spec })) });
  }

  private annotate(names: string[]) {
    this.disks.delete('going');
    const errors = names.flatMap((name) => {
      if (!this.disks.has(name)) return `Error from server (NotFound): persistentvolumes "${name}" not found`;
      if (name === 'guarded') return `Error from server (Forbidden): persistentvolumes "${name}" is forbidden`;
      this.disks.set(name, { 'warmfleet.dev/discard': 'true' });
      return [];
    });
    if (errors.length > 0) throw new KubectlError(errors.join('\n'));
  }
}

const planFor = async (kubectl: Kubectl) => ({
  number: 1,
  subjects: ['*'],
  deleteDisks: true,
  pools: await readPools(kubectl),
});

test('a disk that goes during a purge is no error, and one that came after the plan is deleted too', async () => {
  const kubectl = new ModelKubectl('going', 'idle');
  const plan = await planFor(kubectl);
  kubectl.disks.set('late', {});
  await recordPurge(kubectl, plan);
  const discarded = { 'warmfleet.dev/discard': 'true' };
  assert.deepEqual(Object.fromEntries(kubectl.disks), { idle: discarded, late: discarded });
});

test('a disk that goes during a purge does not hide that another was refused', async () => {
  const kubectl = new ModelKubectl('going', 'guarded');
  await assert.rejects(recordPurge(kubectl, await planFor(kubectl)), { reason: 'Forbidden' });
});
