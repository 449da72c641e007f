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
  const [address, kubeconfig] = [`--csi-address=${socket}`, `--kubeconfig=${cluster.kubeconfig}`];
  const parts = {
    hostpathplugin: [...driver, '--enable-attach', '--check-volume-lifecycle'],
    'csi-node-driver-registrar': [
      address,
      `--kubelet-registration-path=${socket}`,
      `--plugin-registration-path=${inClusterDir('kubelet/plugins_registry')}`,
    ],
    'csi-provisioner': [address, kubeconfig],
    'csi-attacher': [address, kubeconfig],
    ...(snapshots && { 'csi-snapshotter': [address, kubeconfig], 'snapshot-controller': [kubeconfig] }),
  };
  const running = new Map();
  const start = (part) => void running.set(part, startOnNode(program(part), parts[part], env));
  const stop = (part, signal?) => end(running.get(part), signal);
  Object.keys(parts).forEach(start);
  await eventually(async () =>
    (await cluster.get('CSINode', 'node-1')).spec.drivers.some((each) => each.name === name),
  );

  return {
    name,
    /** The driver's own record, `{ Volumes, Snapshots }`, which shows what has really leaked. */
    state: () => JSON.parse(readFileSync(join(folder, 'state.json'), 'utf8')),
    /** It forgets the disks that it had begun. */
    async restartProvisioner() {
      await stop('csi-provisioner');
      start('csi-provisioner');
    },
    /** Each takes the name of one of its programs. */
    start,
    stop,
    /** A program that is sent SIGSTOP hangs with its socket open, until SIGCONT. */
    signal: (part, signal) => running.get(part).kill(signal),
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
