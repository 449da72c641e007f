// Each step of a probe: what it waits for, and which part of the driver is at fault if that does not come.
import { isCsi, SNAPSHOT_CONTROLLER_REMEDY } from '../../lib/drivers';
import { NOT_WRITABLE, type ProbeDisk, type ProbeObject } from './probe-objects';
import { isAskedFor, type ProbeRun } from './probe-run';
import { fail, ok, type Verdict, warn } from './result';
import { KINDS, pathOf, type Survey } from './survey';

/** Errors of a driver that no retry cures. */
const FINAL =
  /InvalidArgument|InvalidParameter|PermissionDenied|Unauthenticated|Unauthorized|AccessDenied|AuthorizationFailed/;

export class Steps {
  constructor(
    private readonly run: ProbeRun,
    private readonly survey: Survey,
    private readonly driver: string,
  ) {}

  async provision({ storageClass, claim, pod }: ProbeDisk, done: string): Promise<Verdict> {
    const { run, driver } = this;
    for (const object of [storageClass, claim, pod]) await run.create(object);
    return run.until(async (late) => {
      const live = await run.read(claim);
      if (live?.get('status', 'phase').text === 'Bound') return ok(`${driver} ${done}.`);
      const { message = '' } = await run.warningOn(claim);
      if (!late && !FINAL.test(message)) return undefined;
      const absent = await this.absentFrom(
        live?.get('metadata', 'annotations', 'volume.kubernetes.io/selected-node').text,
      );
      if (absent) return absent;
      if (message)
        return fail(
          `${driver} made no disk. Check its cloud permissions, KMS key and quota, and the disk's options: ${message}`,
        );
      if (live && isAskedFor(live))
        return fail(`No provisioner answered for ${driver}. See that the driver's controller pods are running.`);
      const scheduling = (await run.read(pod))?.get('status', 'conditions', 0, 'message').text;
      return fail(
        `No node took the probe's pod. Check the fleet's nodeSelector and tolerations, and the pool's zones: ${scheduling ?? 'the scheduler gave no reason'}`,
      );
    });
  }

  mount({ claim, pod }: ProbeDisk, done: string): Promise<Verdict> {
    const { run, driver } = this;
    return run.until(async (late) => {
      const live = await run.read(pod);
      const state = live?.get('status', 'containerStatuses', 0, 'state');
      const [code, said] = [
        state?.get('terminated', 'exitCode').number,
        state?.get('terminated', 'message').text?.trim(),
      ];
      if (code === 0) return ok(done);
      if (code === NOT_WRITABLE)
        return warn(`The disk mounts, but fsGroup does not make it writable, so do not use nonRoot: ${said}`);
      if (code !== undefined)
        return fail(`The probe's pod failed on its disk. See the log of ${driver}: ${said ?? `exit code ${code}`}`);
      const { reason, message } = state?.get('waiting').textMap ?? {};
      if (/^(ImagePullBackOff|InvalidImageName)$/.test(reason ?? ''))
        return fail(`The probe's image cannot be pulled. Give --probe-image a BusyBox that can: ${message}`);
      if (!late) return undefined;
      const volume = (await run.read(claim))?.get('spec', 'volumeName').text;
      const attachment = (await this.survey.kubectl.list(pathOf(KINDS.attachment))).find(
        (each) => each.get('spec', 'source', 'persistentVolumeName').text === volume,
      );
      const node = live?.get('spec', 'nodeName').text;
      const absent = await this.absentFrom(node);
      if (absent) return absent;
      if (attachment && attachment.get('status', 'attached').value !== true) {
        const error = attachment.get('status', 'attachError', 'message').text;
        return error
          ? fail(`${driver} did not attach the disk to node ${node}. Check its cloud permissions and KMS key: ${error}`)
          : fail(`No attacher answered for ${driver}. See that the driver's controller pods are running.`);
      }
      const why = (await run.warningOn(pod)).message ?? 'the kubelet gave no reason';
      return fail(
        `The disk was not mounted on node ${node}. Check mountOptions, and the log of the driver's pod there: ${why}`,
      );
    });
  }

  /** A failure if the driver has not registered on the node, from which any other would follow. */
  private async absentFrom(node: string | undefined): Promise<Verdict | undefined> {
    const { survey, driver } = this;
    if (node === undefined || !isCsi(driver)) return undefined;
    const csiNode = await survey.kubectl.get(pathOf(KINDS.csiNode, undefined, node));
    return csiNode?.get('spec', 'drivers').named(driver)
      ? undefined
      : fail(
          `${driver} does not run on node ${node}. See that its DaemonSet is running and tolerates the node's taints.`,
        );
  }

  async snapshot(snapshotClass: ProbeObject, snapshot: ProbeObject): Promise<Verdict> {
    const { run, driver } = this;
    for (const object of [snapshotClass, snapshot]) await run.create(object);
    return run.until(async (late) => {
      const status = (await run.read(snapshot))?.get('status');
      if (status?.get('readyToUse').value === true) return ok(`${driver} took a snapshot.`);
      const error = status?.get('error', 'message').text ?? '';
      if (!late && !FINAL.test(error)) return undefined;
      if (!status || status.isEmpty) return fail(`No snapshot controller answered. ${SNAPSHOT_CONTROLLER_REMEDY}`);
      if (status.get('creationTime').isSet)
        return warn(`${driver} cut a snapshot, which is not ready yet. Give a longer --timeout.`);
      return error
        ? fail(`${driver} took no snapshot. Check its cloud permissions and the VolumeSnapshotClass: ${error}`)
        : fail(
            `No snapshotter answered for ${driver}. See that the driver's controller pods run the csi-snapshotter sidecar.`,
          );
    });
  }
}
