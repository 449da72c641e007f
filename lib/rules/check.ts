import { Subject } from './field';
import { ignoredBy } from './ignoring';
import { Manifests } from './manifests';
import type { Finding } from './rule';
import { RULES } from './table';

export interface CheckOptions {
  /** The versions of the scale-set controllers. With none, the one that warmfleet targets. */
  readonly arcVersions?: readonly string[];
  /** For each object, where it is from. Objects of different origins may be meant for different clusters. */
  readonly origins?: readonly string[];
}

/** Judges finished manifests, alone and against each other. Findings come in the order of the objects. */
export function check(objects: readonly unknown[], { arcVersions = [], origins = [] }: CheckOptions = {}): Finding[] {
  const subjects = objects.map((object, index) => new Subject(object, index, origins[index] ?? ''));
  const manifests = new Manifests(subjects, arcVersions);
  const findings: Finding[] = [];
  for (const rule of RULES) {
    for (const { at, problem, remedy, doubtful } of rule.check(manifests)) {
      const subject = at.root;
      if (!(subject instanceof Subject) || ignoredBy(subject).includes(rule.id)) continue;
      const { index, kind, name, namespace } = subject;
      findings.push({
        rule: rule.id,
        severity: doubtful ? 'warning' : rule.severity,
        object: { index, kind, name, namespace },
        path: at.path,
        field: at.place,
        message: `${at.place || subject.title} ${problem}`,
        remedy,
      });
    }
  }
  return findings.sort((a, b) => a.object.index - b.object.index);
}
