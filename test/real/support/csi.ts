import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { eventually } from '../../support/eventually';
import { end } from '../../support/processes';
import { cluster, inClusterDir, startOnNode } from './node';
import { program, source } from './programs';

export const HOSTPATH_DRIVER = 'hostpath.csi.k8s.io';

/**
 * Runs the real hostpath CSI driver on the node, with its provisioner and attacher. It can go by another driver's
 * `name`, so that a preset's StorageClass works unchanged. `snapshots` adds the snapshotter, its controller and CRDs.
 * `env` is the driver's own: it copies disks with the `tar` on its PATH.
 */
export async function startCsiDriver({ name = HOSTPATH_DRIVER, snapshots = false, env = process.env } = {}) {
  const socket = inClusterDir('kubelet/plugins', name, 'csi.sock');
  const folder = inClusterDir('disks', name);
  mkdirSync(dirname(socket), { recursive: true });
  const spec = { attachRequired: true, podInfoOnMount: true, fsGroupPolicy: 'File' };
  await cluster.apply([{ kind: 'CSIDriver', metadata: { name }, spec }, ...(snapshots ? snapshotCrds() : [])]);

  const driver = [`--drivername=${name}`, `--endpoint=unix://${socket}`, '--nodeid=node-1', `--statedir=${folder}`];
  startOnNode(program('hostpathplugin'), [...driver, '--enable-attach', '--check-volume-lifecycle'], env);
  const [address, kubeconfig] = [`--csi-address=${socket}`, `--kubeconfig=${cluster.kubeconfig}`];
  startOnNode(program('csi-node-driver-registrar'), [
    address,
    `--kubelet-registration-path=${socket}`,
    `--plugin-registration-path=${inClusterDir('kubelet/plugins_registry')}`,
  ]);
  const startProvisioner = () => startOnNode(program('csi-provisioner'), [address, kubeconfig]);
  let provisioner = startProvisioner();
  startOnNode(program('csi-attacher'), [address, kubeconfig]);
  if (snapshots) {
    startOnNode(program('csi-snapshotter'), [address, kubeconfig]);
    startOnNode(program('snapshot-controller'), [kubeconfig]);
  }
  await eventually(async () =>
    (await cluster.get('CSINode', 'node-1')).spec.drivers.some((each) => each.name === name),
  );

  return {
    name,
    /** The driver's own record, `{ Volumes, Snapshots }`, which shows what has really leaked. */
    state: () => JSON.parse(readFileSync(join(folder, 'state.json'), 'utf8')),
    /** It forgets the disks that it had begun. */
    async restartProvisioner() {
      await end(provisioner);
      provisioner = startProvisioner();
    },
    /** Where a PersistentVolume's files are on the node. */
    folderOf: (volume) => join(folder, volume.spec.csi.volumeHandle),
  };
}

function snapshotCrds() {
  const folder = source('external-snapshotter', 'client/config/crd');
  return readdirSync(folder)
    .filter((file) => file.startsWith('snapshot.storage.k8s.io_'))
    .flatMap((file) => parseAllDocuments(readFileSync(join(folder, file), 'utf8')))
    .map((document) => document.toJS());
}
