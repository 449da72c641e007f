// The floor for recycling: watch, and unbind whatever is Released, with no check at all. Usage: CLASS WORKERS
import { Cluster } from '../../test/support/cluster';

const [className, workers] = process.argv.slice(2);
const cluster = new Cluster();
const waiting = new Set<string>();
let running = 0;

async function work() {
  running++;
  for (const name of waiting) {
    waiting.delete(name);
    await cluster.patch('PersistentVolume', name, { spec: { claimRef: null } });
  }
  running--;
}

void cluster
  .watch('PersistentVolume', ({ metadata, spec, status }, type) => {
    if (type === 'DELETED' || spec.storageClassName !== className || status.phase !== 'Released' || !spec.claimRef)
      return;
    waiting.add(metadata.name);
    if (running < Number(workers)) void work();
  })
  .then(() => console.log('ready'));
