import { ApiObject, type App } from 'cdk8s';
import type { IConstruct, IValidation } from 'constructs';
import { AUTOSCALER, RUNNER_DEPLOYMENT, RUNNER_SET, SCALE_SET } from '../../lib/arc/names';
import type { Controller } from '../../lib/arc/controller';
import type { Release } from '../../lib/arc/release';
import { ChartObject } from '../../lib/arc/rendered';
import type { Setup } from '../../lib/arc/setup';
import { isArcVersion } from '../../lib/arc/version';
import { setupOf } from '../../lib/input/load';
import { check, explain, type Finding } from '../../lib/rules';
import { overwrittenFiles } from './output-files';
import { lateResolverOf, resolveText } from './tokens';

/** `instanceof` would miss an App from another copy of cdk8s, which is what a linked package sees. */
function isApp(construct: IConstruct): construct is App {
  return 'synthYaml' in construct;
}

/** A release that Helm will install from the values that a construct gives it. */
export interface OutsideRelease {
  readonly release: Release;
  /** What was found in the values before the construct changed them. */
  readonly findings: readonly Finding[];
  readonly ignoreRules: readonly string[];
}

/** The rules that judge or compare text, which they cannot where that comes after synthesis. */
const JUDGE_TEXT = new Set([
  'invalid-value',
  'scale-set-url',
  'container-without-image',
  'zone-outside-class',
  'clone-source',
]);

/** An app's one run of the rules, over every object in it: ours, and the user's own. */
class RuleValidation implements IValidation {
  /** The controllers that the app's ArcControllers name, each with a construct that uses it. */
  readonly controllers = new Map<string, [Controller, IConstruct]>();
  readonly outside = new Map<IConstruct, OutsideRelease>();
  private readonly warned = new Set<string>();
  /** Set while a synthesis is under way, during which the tree does not change. */
  synthesis?: {
    errors?: string[];
    readonly writesFiles: boolean;
    readonly rendered: Map<ApiObject, unknown>;
    fleets?: Setup;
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
    const named = [...this.controllers.values()].map(([{ version = '', account }, user]) => ({
      version: isArcVersion(version) ? version : resolveText(user, version),
      account,
    }));
    const outside = [...this.outside];
    const setup = setupOf(objects.map(plainJson), { named, releases: outside.map(([, { release }]) => release) });
    const owned = outside.flatMap(([owner, { findings }]) =>
      findings.map((finding): [IConstruct, Finding] => [owner, finding]),
    );
    for (const finding of check(setup).findings) {
      const object = setup.all[finding.object.index];
      const texts = [object?.get(...finding.path).value, finding.message];
      if (JUDGE_TEXT.has(finding.rule) && texts.some((text) => lateResolverOf(root, text))) continue;
      const [owner] =
        object instanceof ChartObject
          ? (outside.find(([, { release }]) => release === object.rendered.release) ?? [])
          : [objects[finding.object.index]];
      if (owner) owned.push([owner, finding]);
    }
    for (const [owner, finding] of owned) {
      const line = `${owner.node.path}: ${explain(finding)}`;
      if (
        this.outside.get(owner)?.ignoreRules.includes(finding.rule) ||
        (this.outside.has(owner) && errors.includes(line))
      )
        continue;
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

/** Has the rules check this release too, and report on it under the construct's path. */
export function alsoCheck(construct: IConstruct, outside: OutsideRelease): void {
  validationOf(construct).outside.set(construct, outside);
}

/** Tells the rules of a scale-set controller that the construct's app is written for. */
export function declareArcController(
  construct: IConstruct,
  version: string,
  account: Controller['account'] = {},
): void {
  validationOf(construct).controllers.set(`${version} ${account.namespace}/${account.name}`, [
    { version, account },
    construct,
  ]);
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
export function fleetManifests(construct: IConstruct): Setup {
  const read = () => {
    const objects = construct.node.root.node.findAll().filter((each) => each instanceof ApiObject);
    const fleets = objects.filter(({ kind }) => FLEET_KINDS.includes(kind)).map(plainJson);
    return setupOf(fleets, { releases: [...validationOf(construct).outside.values()].map(({ release }) => release) });
  };
  const { synthesis } = validationOf(construct);
  return synthesis ? (synthesis.fleets ??= read()) : read();
}

/** An object's finished manifest, which cdk8s types as `any`. */
export function plainJson(object: ApiObject): unknown {
  return object.toJson();
}
