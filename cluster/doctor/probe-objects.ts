// What a probe makes. Its classes are its own, so the controller leaves its disks alone and the driver deletes them.
import { randomBytes } from 'node:crypto';
import { groupOf, type Kind } from '../../lib/api/kinds';
import { PROBE_LABEL } from '../../lib/api/labels';
import type { Field } from '../../lib/manifest/field';
import { KINDS } from './survey';

/** The exit code of a pod that has the disk, but may not write to it. */
export const NOT_WRITABLE = 3;

const USER = 65532;

export interface ProbePlan {
  readonly pool: string;
  readonly driver: string;
  /** The pool's own, since a cloud refuses a small disk of many types, or one with many IOPS. */
  readonly size: string;
  readonly storageClass: Field;
  /** The class of the pool's clones. */
  readonly restoreClass: Field;
  /** Absent if no snapshot is to be tried. */
  readonly snapshotClass: Field | undefined;
  /** A fleet's pod, which says where jobs run. */
  readonly placement: Field | undefined;
  readonly namespace: string;
  readonly image: string;
  readonly openShift: boolean;
}

export interface ProbeObject {
  readonly kind: Kind;
  readonly name: string;
  readonly namespace?: string;
  readonly body: object;
}

/** A claim, and the pod that uses it. */
export interface ProbeDisk {
  readonly storageClass: ProbeObject;
  readonly claim: ProbeObject;
  readonly pod: ProbeObject;
}

const pick = (from: Field | undefined, keys: string) =>
  Object.fromEntries(keys.split(' ').map((key) => [key, from?.get(key).value]));

export function probeObjects(plan: ProbePlan) {
  const { namespace, driver } = plan;
  const id = `warmfleet-probe-${randomBytes(4).toString('hex')}`;

  function disk(name: string, template: Field, script: string, dataSource?: object): ProbeDisk {
    const storageClass = {
      ...pick(template, 'provisioner parameters mountOptions allowedTopologies volumeBindingMode'),
      reclaimPolicy: 'Delete',
    };
    const resources = { requests: { storage: plan.size } };
    const claim = { storageClassName: name, accessModes: ['ReadWriteOnce'], resources, dataSource };
    return {
      storageClass: { kind: KINDS.storageClass, name, body: storageClass },
      claim: { kind: KINDS.claim, namespace, name, body: { spec: claim } },
      pod: { kind: KINDS.pod, namespace, name, body: { spec: podSpec(plan, name, script) } },
    };
  }

  const snapshotClass = { driver, deletionPolicy: 'Delete', ...pick(plan.snapshotClass, 'parameters') };
  const snapshot = { volumeSnapshotClassName: id, source: { persistentVolumeClaimName: id } };
  const source = { apiGroup: groupOf(KINDS.snapshot.apiVersion), kind: KINDS.snapshot.kind, name: id };
  return {
    labels: { [PROBE_LABEL]: id },
    blank: disk(id, plan.storageClass, `echo ${id} > /disk/probe || exit ${NOT_WRITABLE}; sync /disk/probe`),
    snapshotClass: { kind: KINDS.snapshotClass, name: id, body: snapshotClass },
    snapshot: { kind: KINDS.snapshot, namespace, name: id, body: { spec: snapshot } },
    clone: disk(`${id}-clone`, plan.restoreClass, `grep -q ${id} /disk/probe`, source),
  };
}

/** It passes the "restricted" Pod Security level. */
function podSpec({ placement, image, openShift }: ProbePlan, claimName: string, script: string) {
  const amounts = { cpu: '50m', memory: '64Mi' };
  return {
    ...pick(placement, 'tolerations'),
    nodeSelector: { 'kubernetes.io/os': 'linux', ...placement?.get('nodeSelector').textMap },
    affinity: pick(placement?.get('affinity'), 'nodeAffinity'),
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 1,
    automountServiceAccountToken: false,
    securityContext: {
      runAsNonRoot: true,
      ...(!openShift && { runAsUser: USER, runAsGroup: USER, fsGroup: USER }),
      seccompProfile: { type: 'RuntimeDefault' },
    },
    containers: [
      {
        name: 'probe',
        image,
        command: ['sh', '-c', script],
        resources: { requests: amounts, limits: amounts },
        securityContext: {
          allowPrivilegeEscalation: false,
          readOnlyRootFilesystem: true,
          capabilities: { drop: ['ALL'] },
        },
        terminationMessagePolicy: 'FallbackToLogsOnError',
        volumeMounts: [{ name: 'disk', mountPath: '/disk' }],
      },
    ],
    volumes: [{ name: 'disk', persistentVolumeClaim: { claimName } }],
  };
}
