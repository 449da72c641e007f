// Checks of each pool: its driver, its nodes and its snapshots.
import { CACHE_POOL } from '../../lib/api/kinds';
import { PREPARE_CONTAINER } from '../../lib/api/job-report';
import { peakOf } from '../../lib/arc/pod';
import {
  GCE_DRIVER,
  hasPreset,
  isCsi,
  missingDriverMessage,
  SNAPSHOT_ANSWER_TIMEOUT,
  SNAPSHOT_CONTROLLER_REMEDY,
} from '../../lib/drivers';
import type { Field } from '../../lib/manifest/field';
import type { Check } from './cluster-checks';
import { type RunnerNode, runnerNodes } from './nodes';
import { fail, ok, skip, some, warn } from './result';
import { KINDS, type PoolView } from './survey';

/** The controller renews a pool's heartbeat every two minutes. */
const STALE = 5 * 60_000;

/** After this long Kubernetes forces a detach, if it ever does. */
const SLOW_DETACH = 6 * 60_000;

/** The machine types of Compute Engine that take no Persistent Disk at all. */
const HYPERDISK_ONLY = /^([acghmnxz]4[a-z]?|x5|a3-ultragpu|ct6e|tpu7x)-/;

const NO_NODE = skip('No node for its jobs exists now, as when the cluster has scaled to zero. --probe asks for one.');

/** By the reason that a pool is not Ready, the check that looks for the same cause. */
const CHECK_OF_REASON: Readonly<Record<string, string>> = {
  DriverMissing: 'driver',
  SnapshotCrdsMissing: 'snapshot-class',
  SnapshotControllerMissing: 'snapshot-controller',
};

const timeOf = ({ text = '' }: Field) => Date.parse(text);
const namesOf = (nodes: readonly RunnerNode[]) => some(nodes.map(({ node }) => node.name));

export const POOL_CHECKS: Readonly<Record<string, Check<PoolView>>> = {
  async status(survey, { pool }) {
    const status = (await survey.live(CACHE_POOL)).find(({ name }) => name === pool.name)?.get('status');
    if (!status) return undefined;
    const heard = status.get('lastHeartbeatTime');
    if (!(survey.now < timeOf(heard) + STALE))
      return fail(
        `No controller has reported on it${heard.text ? ` since ${heard.text}` : ''}. See that one is running.`,
      );
    const conditions = status.get('conditions').items.map(({ textMap }) => textMap);
    const ready = conditions.find(({ type }) => type === 'Ready');
    if (ready?.status !== 'True') {
      // The manifests may be the cure.
      const verdict = (survey.given ? warn : fail)(`It is not Ready. ${ready?.message}`);
      return { ...verdict, repeats: CHECK_OF_REASON[ready?.reason ?? ''] };
    }
    const troubles = conditions.filter((each) => each !== ready).map(({ message }) => message);
    return troubles.length > 0 ? warn(troubles.join(' ')) : ok('It is Ready.');
  },

  async driver(survey, { driver }) {
    const installed = (await survey.live(KINDS.csiDriver)).map(({ name }) => name);
    const registered = async () =>
      (await survey.live(KINDS.csiNode)).some(({ spec }) => spec.get('drivers').named(driver));
    if (installed.includes(driver) || (await registered())) return ok(`The CSI driver ${driver} is installed.`);
    if (!isCsi(driver))
      return skip(`No object shows whether the provisioner ${driver} is running. Try it with --probe.`);
    // Another driver may have no CSIDriver, and no node just now.
    return (hasPreset(driver) ? fail : warn)(missingDriverMessage(driver, installed));
  },

  async nodes(survey, view) {
    const { driver } = view;
    if (!(await survey.live(KINDS.csiDriver)).some(({ name }) => name === driver)) return undefined;
    const nodes = await runnerNodes(survey, view);
    if (nodes.length === 0) return NO_NODE;
    const without = nodes.filter(({ registration }) => !registration);
    if (without.length === 0) return ok('The driver runs on every node that its jobs may use.');
    const isAuto = ({ labels }: RunnerNode) => labels['eks.amazonaws.com/compute-type'] === 'auto';
    const remedy =
      driver === 'ebs.csi.aws.com' && without.every(isAuto)
        ? "They are EKS Auto Mode's: use DiskType.ebs({ autoMode: true })."
        : "See that the driver's DaemonSet is running and tolerates their taints, or give the fleet a nodeSelector.";
    return (without.length === nodes.length ? fail : warn)(
      `${driver} does not run on the nodes ${namesOf(without)}, so a job there gets no disk. ${remedy}`,
    );
  },

  async zones(survey, { storageClass }) {
    const expressions = storageClass
      .get('allowedTopologies')
      .items.flatMap((term) => term.get('matchLabelExpressions').items);
    const zonal = expressions.filter((each) => each.get('key').text?.endsWith('/zone'));
    const wanted = zonal.flatMap((each) => each.get('values').texts);
    if (wanted.length === 0) return undefined;
    const keys = zonal.map((each) => each.get('key').text ?? '');
    const requirements = (await survey.live(KINDS.nodePool))
      .flatMap(({ spec }) => spec.get('template', 'spec', 'requirements').items)
      .filter((each) => each.get('key').text?.endsWith('/zone') && each.get('operator').text === 'In');
    const known = [
      ...(await survey.live(KINDS.node)).flatMap(({ metadata }) =>
        keys.flatMap((key) => metadata.get('labels', key).text ?? []),
      ),
      ...requirements.flatMap((each) => each.get('values').texts),
    ];
    if (known.length === 0)
      return skip(`No node has the label ${some(keys)}, by which zones are chosen. Try it with --probe.`);
    // An autoscaler may be able to add a node in a zone that has none now.
    return wanted.some((zone) => known.includes(zone))
      ? ok('The cluster has nodes in its zones.')
      : warn(
          `Its zones are ${some(wanted)}, and the cluster's are ${some(known)}. Unless an autoscaler adds nodes there, no job starts: correct zones.`,
        );
  },

  async 'disks-per-node'(survey, view) {
    const limited = (await runnerNodes(survey, view)).flatMap(({ node, fleets, registration }) => {
      const disks = registration?.get('allocatable', 'count').number;
      const room = (resource: string) => node.get('status', 'allocatable', resource).amount ?? Infinity;
      const runners = fleets.map(({ containers }) => {
        const fitting = (resource: string) =>
          room(resource) /
          peakOf(containers, ({ requests, limits }) => requests.get(resource).amount ?? limits.get(resource).amount);
        return Math.floor(Math.min(fitting('cpu'), fitting('memory'), room('pods')));
      });
      return disks === undefined || runners.length === 0
        ? []
        : { name: node.name, disks, runners: Math.max(...runners) };
    });
    if (limited.length === 0) return undefined;
    const tight = limited.find(({ disks, runners }) => runners > disks);
    return tight
      ? warn(
          `Node ${tight.name} has room for ${tight.runners} runners but takes only ${tight.disks} disks, so jobs may wait beside idle CPUs. Raise the runners' requests, or use smaller nodes.`,
        )
      : ok('Each node takes as many disks as it has room for runners.');
  },

  async 'machine-type'(survey, view) {
    const type = view.storageClass.get('parameters', 'type').text ?? 'pd-standard';
    if (view.driver !== GCE_DRIVER || !type.startsWith('pd-')) return undefined;
    const nodes = await runnerNodes(survey, view);
    if (nodes.length === 0) return NO_NODE;
    const unfit = nodes.filter(({ labels }) => HYPERDISK_ONLY.test(labels['node.kubernetes.io/instance-type'] ?? ''));
    if (unfit.length === 0) return ok(`No node for its jobs is known to refuse ${type}.`);
    return (unfit.length === nodes.length ? fail : warn)(
      `The nodes ${namesOf(unfit)} take only Hyperdisk, so a ${type} disk does not attach. Use DiskType.gce({ type: 'hyperdisk-balanced' }).`,
    );
  },

  async selinux(survey, view) {
    const enforcing = (await runnerNodes(survey, view)).filter(({ node }) =>
      /Bottlerocket|CoreOS/.test(node.get('status', 'nodeInfo', 'osImage').text ?? ''),
    );
    if (enforcing.length === 0) return undefined;
    return view.storageClass.get('mountOptions').texts.some((option) => option.startsWith('context='))
      ? ok('Its disks are mounted with one SELinux label.')
      : warn(
          `The nodes ${namesOf(enforcing)} enforce SELinux, so every cached file is relabelled before each job. Use DiskType.ebs({ seLinuxMount: true }), or a context= in mountOptions.`,
        );
  },

  async 'fs-group'(survey, view) {
    const users = (await survey.fleetsOn(view)).map(
      ({ pod }) => pod.get('initContainers').named(PREPARE_CONTAINER)?.get('securityContext', 'runAsUser').number,
    );
    const csiDriver = users.some(Boolean) ? await survey.find(KINDS.csiDriver, view.driver) : undefined;
    if (!csiDriver) return undefined;
    return csiDriver.spec.get('fsGroupPolicy').text === 'None'
      ? warn(
          `${view.driver} ignores fsGroup, so with nonRoot a job may be unable to write to its disk. Try it with --probe.`,
        )
      : ok('The driver applies fsGroup, which nonRoot needs.');
  },

  async detaches(survey, { driver }) {
    const attachments = (await survey.live(KINDS.attachment)).filter(
      ({ spec }) => spec.get('attacher').text === driver,
    );
    if (attachments.length === 0) return undefined;
    const [stuck] = attachments.filter(
      ({ metadata }) => survey.now > timeOf(metadata.get('deletionTimestamp')) + SLOW_DETACH,
    );
    return stuck
      ? warn(
          `A disk does not detach from node ${stuck.spec.get('nodeName').text}, so no other node can use it. See why: kubectl describe volumeattachment ${stuck.name}`,
        )
      : ok('No detach is stuck.');
  },

  async 'snapshot-class'(survey, { pool, driver }) {
    const name = pool.spec.get('snapshots', 'className').text;
    if (name === undefined) return undefined;
    if (!(await survey.serves(KINDS.snapshot)))
      return fail(
        'The cluster has no VolumeSnapshot CRD, so no snapshot is taken. Install the CSI snapshot CRDs and the snapshot controller.',
      );
    const own = (await survey.find(KINDS.snapshotClass, name))?.get('driver').text;
    if (own === driver) return ok(`VolumeSnapshotClass ${name} is for its driver.`);
    const why = own === undefined ? 'does not exist' : `is for ${own}, not ${driver}`;
    return fail(
      `VolumeSnapshotClass ${name} ${why}, so every snapshot fails. Correct snapshots.className, or leave it out.`,
    );
  },

  async 'snapshot-controller'(survey, { pool }) {
    if (!pool.spec.get('snapshots').isSet || !(await survey.serves(KINDS.snapshot))) return undefined;
    const snapshots = await survey.live(KINDS.snapshot);
    const ignored = snapshots.find(
      (each) =>
        each.get('status').isEmpty &&
        survey.now > timeOf(each.metadata.get('creationTimestamp')) + SNAPSHOT_ANSWER_TIMEOUT,
    );
    if (ignored) return fail(`No snapshot controller has answered ${ignored.title}. ${SNAPSHOT_CONTROLLER_REMEDY}`);
    return snapshots.some((each) => !each.get('status').isEmpty)
      ? ok('A snapshot controller has answered the VolumeSnapshots.')
      : skip('No VolumeSnapshot shows whether there is a snapshot controller. Try it with --probe.');
  },
};
