import { ApiObject, type App } from 'cdk8s';
import type { IConstruct, IValidation } from 'constructs';
import { AUTOSCALER, RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET } from '../../lib/arc/names';
import { isArcVersion } from '../../lib/arc/version';
import { Manifests } from '../../lib/manifest/manifests';
import { ManifestObject } from '../../lib/manifest/object';
import { check, explain, type Finding } from '../../lib/rules';
import { overwrittenFiles } from './output-files';
import { resolveText } from './tokens';

/** `instanceof` would miss an App from another copy of cdk8s, which is what a linked package sees. */
function isApp(construct: IConstruct): construct is App {
  return 'synthYaml' in construct;
}

/** Objects that another tool will make from what a construct gives it. */
export interface OutsideObjects {
  readonly objects: readonly unknown[];
  /** What to report, given the app's findings. Indexes count from the first of `objects`; those outside it are others' findings. */
  findingsFrom(found: readonly Finding[]): readonly Finding[];
}

/** An app's one run of the rules, over every object in it: ours, and the user's own. */
class RuleValidation implements IValidation {
  /** The versions that the app's ArcControllers name, each with a construct that uses it. */
  readonly arcVersions = new Map<string, IConstruct>();
  readonly outside = new Map<IConstruct, OutsideObjects>();
  private readonly warned = new Set<string>();
  /** Set while a synthesis is under way, during which the tree does not change. */
  synthesis?: {
    errors?: string[];
    readonly writesFiles: boolean;
    readonly rendered: Map<ApiObject, unknown>;
    fleets?: Manifests;
  };

  constructor(private readonly root: IConstruct) {
    root.node.addValidation(this);
    // cdk8s validates the whole app again for each chart, and has no hook for where a synthesis starts or ends.
    if (isApp(root)) {
      root.synth = this.checkingOnce(root.synth.bind(root), true);
      root.synthYaml = this.checkingOnce(root.synthYaml.bind(root), false);
    }
  }

  validate(): string[] {
    return this.synthesis ? (this.synthesis.errors ??= this.findErrors()) : this.findErrors();
  }

  checkingOnce<Result>(synthesize: () => Result, writesFiles: boolean): () => Result {
    return () => {
      this.synthesis = { writesFiles, rendered: new Map() };
      try {
        return synthesize();
      } finally {
        this.synthesis = undefined;
      }
    };
  }

  private findErrors(): string[] {
    const { root } = this;
    const objects = root.node.findAll().filter((construct) => construct instanceof ApiObject);
    const errors = this.synthesis?.writesFiles && isApp(root) ? overwrittenFiles(root, objects) : [];
    const declaredArcVersions = [...this.arcVersions].map(([version, user]) =>
      isArcVersion(version) ? version : resolveText(user, version),
    );
    const outside = [...this.outside.values()].flatMap((each) => each.objects);
    const findings = check([...objects.map(plainJson), ...outside], { declaredArcVersions });
    const owned = findings.flatMap((finding): [IConstruct, Finding][] => {
      const owner = objects[finding.object.index];
      return owner ? [[owner, finding]] : [];
    });
    let first = objects.length;
    for (const [owner, each] of this.outside) {
      const found = findings.map((finding) => ({
        ...finding,
        object: { ...finding.object, index: finding.object.index - first },
      }));
      for (const finding of each.findingsFrom(found)) owned.push([owner, finding]);
      first += each.objects.length;
    }
    for (const [owner, finding] of owned) {
      const line = `${owner.node.path}: ${explain(finding)}`;
      if (finding.severity === 'error') errors.push(line);
      else if (!this.warned.has(line)) {
        this.warned.add(line);
        console.warn(`warning: ${line}`);
      }
    }
    return errors;
  }
}

const validations = new WeakMap<IConstruct, RuleValidation>();

function validationOf({ node: { root } }: IConstruct): RuleValidation {
  const validation = validations.get(root) ?? new RuleValidation(root);
  validations.set(root, validation);
  return validation;
}

/** Makes the construct's app run the rules whenever it is synthesized. */
export function enableRules(construct: IConstruct): void {
  validationOf(construct);
}

/** Runs `work`, which must not change the app, as one synthesis: each object is rendered once, however often it is read. */
export function asOneSynthesis<Result>(app: App, work: () => Result): Result {
  return validationOf(app).checkingOnce(work, false)();
}

/** Has the rules check these objects too, and report on them under the construct's path. */
export function alsoCheck(construct: IConstruct, outside: OutsideObjects): void {
  validationOf(construct).outside.set(construct, outside);
}

/** Tells the rules of a scale-set controller that the construct's app is written for. */
export function declareArcVersion(construct: IConstruct, version: string): void {
  validationOf(construct).arcVersions.set(version, construct);
}

/** Within a synthesis, gives the file the very manifest that the rules saw, and saves making it a second time. */
export function renderOnce(object: ApiObject, render: () => unknown): unknown {
  const rendered = validationOf(object).synthesis?.rendered;
  const json = rendered?.get(object) ?? render();
  rendered?.set(object, json);
  return json;
}

const FLEET_KINDS: readonly string[] = [RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET, AUTOSCALER].map(({ kind }) => kind);

/** The finished manifests of the app's fleets and autoscalers, with their patches, and of those that stay on Helm. */
export function fleetManifests(construct: IConstruct): Manifests {
  const read = () => {
    const objects = construct.node.root.node.findAll().filter((each) => each instanceof ApiObject);
    const fleets = objects.filter(({ kind }) => FLEET_KINDS.includes(kind)).map(plainJson);
    const onHelm = [...validationOf(construct).outside.values()].flatMap((outside) => outside.objects);
    return new Manifests(
      [...fleets, ...onHelm].map((fleet, index) => new ManifestObject(fleet, index, '')),
      [],
    );
  };
  const { synthesis } = validationOf(construct);
  return synthesis ? (synthesis.fleets ??= read()) : read();
}

/** An object's finished manifest, which cdk8s types as `any`. */
export function plainJson(object: ApiObject): unknown {
  return object.toJson();
}
