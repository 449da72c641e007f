import { CACHE_POOL } from '../../api/kinds';
import { RESTORE_CLASS_SUFFIX, WORK_CLASS_SUFFIX } from '../../api/pool-defaults';
import { claims } from '../../arc/claim';
import { EBS_RATE, isEbs, keyIn } from '../../drivers';
import type { Fault, Field } from '../../manifest/field';
import { STORAGE_CLASS } from '../../manifest/kinds';
import type { Manifests } from '../../manifest/manifests';
import type { ManifestObject } from '../../manifest/object';
import { each, rules } from '../rule';
import { allowedBy, heldTo } from '../../arc/pod';

const GP3 = { iops: 3000, iopsForEachMebibyte: 4 };
const RATES = { least: 100, most: 300 };

/** Each driver has a label of its own for the zone, with the same values as Kubernetes' label. */
const ZONE = /\/zone$/;

const NO_DISK = 'so EC2 makes no disk, and runners stay Pending.';

/** A parameter of a StorageClass, however it is spelled. */
export function parameterOf(storageClass: ManifestObject, name: string): Field {
  const parameters = storageClass.get('parameters');
  return parameters.get(keyIn(parameters.textMap, name) ?? name);
}

const classesOfPools = (manifests: Manifests, suffix: string) =>
  manifests
    .ofKind(CACHE_POOL)
    .flatMap((pool) => manifests.find(STORAGE_CLASS, `${pool.spec.get('storageClassName').text}${suffix}`, pool) ?? []);

const onEbs = (classes: Iterable<ManifestObject>) => [...classes].filter((of) => isEbs(of.get('provisioner').text));

export const DISK_RULES = rules({
  'ebs-settings': {
    summary: `EC2 refuses a StorageClass's settings: io1 or io2 with no IOPS, throughput that the type or its IOPS do not allow, or a \`${EBS_RATE}\` that is out of range or would apply to a blank disk.`,
    *check(manifests) {
      const ofFleets = claims(manifests).flatMap(({ storageClass }) => storageClass ?? []);
      for (const storageClass of onEbs(new Set([...classesOfPools(manifests, ''), ...ofFleets])))
        yield* performanceFaults(storageClass);
      for (const storageClass of onEbs(
        ['', WORK_CLASS_SUFFIX].flatMap((suffix) => classesOfPools(manifests, suffix)),
      )) {
        const rate = parameterOf(storageClass, EBS_RATE);
        if (!rate.isSet) continue;
        yield rate.fault(
          `is ${rate.shown}, but this class makes blank disks, and only a restore can have a rate, ${NO_DISK}`,
          `Leave it out, or give the pool snapshots or cloneFrom. In YAML, move it to a copy of the pool's ${WORK_CLASS_SUFFIX} class whose name ends in ${RESTORE_CLASS_SUFFIX}.`,
        );
      }
      for (const storageClass of onEbs(classesOfPools(manifests, RESTORE_CLASS_SUFFIX))) {
        const rate = parameterOf(storageClass, EBS_RATE);
        if (!(Number(rate.text) < RATES.least || Number(rate.text) > RATES.most)) continue;
        yield rate.fault(
          `is ${rate.shown}, so EC2 restores no disk, and jobs wait and then start cold.`,
          `Make it ${RATES.least} to ${RATES.most}.`,
        );
      }
    },
  },
  'zone-outside-class': {
    summary: 'A fleet is held to zones in which its StorageClass makes no disk.',
    check: each(claims, function* ({ fleet: { pod }, className, storageClass }) {
      const topologies = storageClass?.get('allowedTopologies').items ?? [];
      const allowed = allowedBy(topologies, 'matchLabelExpressions', ZONE)?.map(({ text }) => text);
      const wanted = heldTo(pod, ZONE)?.map(({ text }) => text);
      if (!allowed || !wanted || wanted.some((zone) => allowed.includes(zone))) return;
      yield className.fault(
        `is ${className.shown}, which makes disks only in ${allowed.join(', ')}, but the runners are held to ${wanted.join(', ')}, so each stays Pending.`,
        "Add that zone to the pool's zones, or let the runners use one of those.",
      );
    }),
  },
});

function* performanceFaults(storageClass: ManifestObject): Iterable<Fault> {
  const parameter = (name: string) => parameterOf(storageClass, name);
  const [type, iops, throughput] = [parameter('type'), parameter('iops'), parameter('throughput')];
  const bySize = parameter('iopsPerGB').isSet;
  const kind = type.text ?? 'gp3';
  if (/^io[12]$/.test(kind) && !iops.isSet && !bySize)
    yield type.fault(`is ${type.shown}, which has no default IOPS, ${NO_DISK}`, 'Set iops, or use gp3.');
  if (throughput.isSet && /^(gp2|io[12]|s[ct]1|standard)$/.test(kind)) {
    yield throughput.fault(`is ${throughput.shown}, which only gp3 takes, ${NO_DISK}`, 'Leave it out, or use gp3.');
  }
  const needed = Number(throughput.text) * GP3.iopsForEachMebibyte;
  const given = Math.max(Number(iops.text ?? 0), GP3.iops);
  if (kind === 'gp3' && !bySize && needed > given) {
    yield throughput.fault(
      `is ${throughput.shown}, but ${given} IOPS allow only ${given / GP3.iopsForEachMebibyte} MiB/s, ${NO_DISK}`,
      `Set iops to at least ${needed}, or lower it.`,
    );
  }
}
