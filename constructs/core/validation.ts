import { ApiObject, App } from 'cdk8s';
import type { IConstruct, IValidation } from 'constructs';
import { isScalar } from 'yaml';
import { check, explain } from '../../lib/rules';

/** An app's one run of the rules, over every object in it: ours, and the user's own. */
class RuleValidation implements IValidation {
  readonly arcVersions = new Set<string>();
  private readonly warned = new Set<string>();
  /** Set while a synthesis is under way, during which the tree does not change. */
  synthesis?: { errors?: string[]; readonly rendered: Map<ApiObject, unknown> };

  constructor(private readonly root: IConstruct) {
    root.node.addValidation(this);
    // cdk8s validates the whole app again for each chart, and has no hook for where a synthesis starts or ends.
    if (root instanceof App) {
      root.synth = this.checkingOnce(root.synth.bind(root));
      root.synthYaml = this.checkingOnce(root.synthYaml.bind(root));
    }
  }

  validate(): string[] {
    return this.synthesis ? (this.synthesis.errors ??= this.findErrors()) : this.findErrors();
  }

  private checkingOnce<Result>(synthesize: () => Result): () => Result {
    return () => {
      this.synthesis = { rendered: new Map() };
      try {
        return synthesize();
      } finally {
        this.synthesis = undefined;
      }
    };
  }

  private findErrors(): string[] {
    const objects = this.root.node.findAll().filter((construct) => construct instanceof ApiObject);
    const errors: string[] = [];
    for (const finding of check(objects.map(plainJson), { arcVersions: [...this.arcVersions] })) {
      const line = `${objects[finding.object.index]?.node.path}: ${explain(finding)}`;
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

/** Tells the rules of a scale-set controller that the construct's app is written for. */
export function declareArcVersion(construct: IConstruct, version: string): void {
  validationOf(construct).arcVersions.add(version);
}

/** Within a synthesis, gives the file the very manifest that the rules saw, and saves making it a second time. */
export function renderOnce(object: ApiObject, render: () => unknown): unknown {
  const rendered = validationOf(object).synthesis?.rendered;
  const json = rendered?.get(object) ?? render();
  rendered?.set(object, json);
  return json;
}

/** An object's finished manifest, with plain text where `Manifest` asks the YAML writer for quotes. */
export function plainJson(object: ApiObject): unknown {
  const json: unknown = object.toJson();
  unquote(json);
  return json;
}

function unquote(node: unknown): void {
  if (typeof node !== 'object' || node === null) return;
  for (const key of Object.keys(node)) {
    const value: unknown = Reflect.get(node, key);
    if (isScalar(value)) Reflect.set(node, key, value.value);
    else unquote(value);
  }
}
