import { Setup } from '../arc/setup';
import { InputDocument } from '../input/files';
import { distinct } from '../input/load';
import type { Fault } from '../manifest/field';
import { type InputNotice, isError } from '../manifest/notice';
import { ManifestObject } from '../manifest/object';
import { ignoredBy } from './ignoring';
import { doubted, judged, notesOn, placed, unknownsOf, type Verdict } from './report';
import type { Finding, Rule } from './rule';
import { RULES } from './table';
import { VALUES_RULES } from './values';

export interface Report {
  /** In the order of the objects. */
  readonly findings: readonly Finding[];
  /** What could not be judged. */
  readonly notices: readonly InputNotice[];
}

/** Checks each object, alone and against the others, and each release's values. */
export function check(setup: Setup): Report {
  const report = checkAll(setup);
  if (!report.findings.some(isError)) return report;
  // An error may rest on a value that another object leaves open. It is sure if it stands without such objects.
  const isOpen = (object?: ManifestObject) => object instanceof InputDocument && unknownsOf(object, setup).incomplete;
  const objects = setup.parts.objects.filter((object) => !isOpen(object));
  if (objects.length === setup.parts.objects.length) return report;
  const keyOf = ({ rule, file, line, column }: Finding) => `${rule} ${file}:${line}:${column}`;
  const without = checkAll(new Setup({ ...setup.parts, objects }));
  const sure = new Set(without.findings.filter(isError).map(keyOf));
  const isDoubtful = (finding: Finding) =>
    isError(finding) && !sure.has(keyOf(finding)) && !isOpen(setup.all[finding.object.index]);
  return {
    findings: report.findings.filter((finding) => !isDoubtful(finding)),
    notices: [...report.notices, ...report.findings.filter(isDoubtful).map(doubted)],
  };
}

function checkAll(setup: Setup): Report {
  const indexes = new Map(setup.all.map((object, index) => [object, index]));
  const findingOf = (rule: Omit<Rule, 'check'>, fault: Fault, object: ManifestObject): Finding => ({
    rule: rule.id,
    severity: fault.warningOnly ? 'warning' : rule.severity,
    object: { index: indexes.get(object) ?? 0, kind: object.kind, name: object.name, namespace: object.namespace },
    path: fault.at.path,
    field: fault.at.place,
    message: `${fault.at.place || object.title} ${fault.problem}`,
    remedy: fault.remedy,
  });

  const verdicts: Verdict[] = [];
  for (const rule of RULES) {
    for (const fault of rule.check(setup)) {
      const object = fault.at.root;
      if (object instanceof ManifestObject && !ignoredBy(object).includes(rule.id))
        verdicts.push(judged(findingOf(rule, fault, object), object, setup));
    }
  }
  for (const rendered of setup.releases) {
    const [object] = rendered.objects;
    const ignored = ignoredBy({ metadata: rendered.values });
    for (const rule of VALUES_RULES.filter(({ id }) => !ignored.includes(id))) {
      for (const fault of rule.check(rendered.values, { ...rendered.release, version: rendered.version })) {
        if (object) verdicts.push(placed(findingOf(rule, fault, object), rendered, setup, fault.written));
      }
    }
    verdicts.push(notesOn(rendered, setup));
  }

  const findings = verdicts.filter((verdict) => verdict !== undefined && 'rule' in verdict);
  const inOrder = ({ object, file = '', line = 0, column = 0 }: Finding, other: Finding) =>
    object.index - other.object.index ||
    file.localeCompare(other.file ?? '') ||
    line - (other.line ?? 0) ||
    column - (other.column ?? 0);
  return {
    findings: [...findings.filter(({ file }) => !file), ...distinct(findings.filter(({ file }) => file))].sort(inOrder),
    notices: distinct(verdicts.filter((verdict) => verdict !== undefined && 'id' in verdict)),
  };
}
