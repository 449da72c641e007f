import { Manifests } from '../manifest/manifests';
import { ManifestObject } from '../manifest/object';
import { ignoredBy } from './ignoring';
import type { Finding } from './rule';
import { RULES } from './table';

export interface CheckOptions {
  /** The versions of the scale-set controllers. With none, those that the input installs. */
  readonly arcVersions?: readonly string[];
  /** The versions that an app names without installing them. With none, the one that warmfleet targets. */
  readonly declaredArcVersions?: readonly string[];
  /** For each object, where it is from. Objects of different origins may be meant for different clusters. */
  readonly origins?: readonly string[];
}

/** Checks finished manifests, alone and against each other. Findings come in the order of the objects. */
export function check(
  values: readonly unknown[],
  { arcVersions = [], declaredArcVersions = [], origins = [] }: CheckOptions = {},
): Finding[] {
  const objects = values.map((value, index) => new ManifestObject(value, index, origins[index] ?? ''));
  const manifests = new Manifests(objects, arcVersions, declaredArcVersions);
  const findings: Finding[] = [];
  for (const rule of RULES) {
    for (const { at, problem, remedy, warningOnly } of rule.check(manifests)) {
      const object = at.root;
      if (!(object instanceof ManifestObject) || ignoredBy(object).includes(rule.id)) continue;
      const { index, kind, name, namespace } = object;
      findings.push({
        rule: rule.id,
        severity: warningOnly ? 'warning' : rule.severity,
        object: { index, kind, name, namespace },
        path: at.path,
        field: at.place,
        message: `${at.place || object.title} ${problem}`,
        remedy,
      });
    }
  }
  return findings.sort((a, b) => a.object.index - b.object.index);
}
