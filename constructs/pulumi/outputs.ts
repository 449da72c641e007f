import * as pulumi from '@pulumi/pulumi';
import type { ResolutionContext } from 'cdk8s';
import type { Field } from '../../lib/manifest/field';
import type { LateResolver } from '../core/tokens';

const PLACEHOLDER = /(warmfleet-output-\d+-end)/;

/** After a placeholder that stands between double quotes. */
const ESCAPED = '-warmfleet-escaped';

/** What Pulumi gives for an Output in a template literal, or in a JSON patch. */
const STRINGIFIED = /Calling \[to(String|JSON)\] on an \[Output<T>\] is not supported/;

const UNWRAPPED = 'holds an Output, which cdk8s cannot carry. Wrap it in fromOutput().';

const NEEDS_THE_VALUE =
  'An Output is not known until Pulumi has made the resource that it comes from, and warmfleet needs this value ' +
  'before that. Use a plain string, such as the one that you gave that resource.';

/** The Outputs of the app that is being built. */
let current: Outputs | undefined;

/** Counted across apps, so that a placeholder that strays into another app stands for nothing there. */
let issued = 0;

/**
 * Lets an Output stand where a construct takes a string: an image, a role ARN, a KMS key, a Secret's name.
 * The result is a placeholder, which may be joined with other text but not taken apart.
 */
export function fromOutput(value: pulumi.Input<string>): string {
  if (typeof value === 'string') return value;
  if (!current) {
    throw new Error(
      'fromOutput() was called outside the function given to new Warmfleet(), where nothing would fill the value in. ' +
        'Call it inside that function.',
    );
  }
  return current.placeholderFor(value);
}

/** cdk8s takes only plain values, so Outputs cross it as placeholders and are put back in the finished manifests. */
export class Outputs implements LateResolver {
  private readonly values = new Map<string, pulumi.Input<string>>();
  private readonly used = new Set<string>();

  private readonly checks: { text: string; problemOf: (text: string) => string | undefined }[] = [];

  /** By itself, cdk8s would only say that it "can't render non-simple object". */
  resolve({ key, value }: ResolutionContext): void {
    if (pulumi.Output.isInstance(value)) throw new Error(`${key.join('.')} ${UNWRAPPED}`);
  }

  holdsToken(text: string): boolean {
    return PLACEHOLDER.test(text);
  }

  checkLater(text: string, problemOf: (text: string) => string | undefined): void {
    this.checks.push({ text, problemOf });
  }

  escapeLater(text: string): string {
    return text.replaceAll(new RegExp(PLACEHOLDER, 'g'), `$1${ESCAPED}`);
  }

  /** Runs `work` with `fromOutput` open to it, and explains any placeholder that shows in an error of its. */
  during<Result>(work: () => Result): Result {
    const outer = swap(this);
    try {
      return work();
    } catch (error) {
      if (!(error instanceof Error && PLACEHOLDER.test(error.message))) throw error;
      const message = error.message.replace(new RegExp(PLACEHOLDER, 'g'), '<Output>');
      throw new Error(`${message}\n${NEEDS_THE_VALUE}`);
    } finally {
      swap(outer);
    }
  }

  placeholderFor(value: pulumi.Input<string>): string {
    for (const [placeholder, known] of this.values) if (known === value) return placeholder;
    const placeholder = `warmfleet-output-${++issued}-end`;
    this.values.set(placeholder, value);
    return placeholder;
  }

  /**
   * A copy with an Output for each string that holds a placeholder. Only that string is then unknown or secret.
   *
   * @param path of the construct, for errors
   */
  fill(field: Field, path: string): unknown {
    const { value, key } = field;
    const refuse = (problem: string) => new Error(`${path}: ${field.place} ${problem}`);
    if (typeof key === 'string' && PLACEHOLDER.test(key)) throw refuse('has an Output in its key.');
    if (Array.isArray(value)) return field.items.map((item) => this.fill(item, path));
    if (typeof value === 'object' && value !== null) {
      return Object.fromEntries(field.members.map((member) => [member.key, this.fill(member, path)]));
    }
    if (typeof value !== 'string') return value;
    if (STRINGIFIED.test(value)) throw refuse(UNWRAPPED);
    if (!PLACEHOLDER.test(value)) return value;
    if (/^(apiVersion|kind|metadata\.name(space)?)$/.test(field.place)) {
      throw refuse(`is "${value}", but the resource is named after it.`);
    }
    const join = (text: string) => {
      // With a capture group, split puts the placeholders at the odd positions.
      const parts = text.split(PLACEHOLDER).map((part, position, all) => {
        if (position % 2 === 0) return part.startsWith(ESCAPED) ? part.slice(ESCAPED.length) : part;
        const output = this.values.get(part);
        if (!output) throw refuse('holds a placeholder of another Warmfleet. Call fromOutput() again in this one.');
        if (!all[position + 1]?.startsWith(ESCAPED)) return output;
        return pulumi.concat(output).apply((known) => JSON.stringify(known).slice(1, -1));
      });
      return pulumi.concat(...parts);
    };
    const held = placeholdersIn(value);
    for (const placeholder of held) this.used.add(placeholder);
    const checked = this.checks
      .filter(({ text }) => placeholdersIn(text).every((placeholder) => held.includes(placeholder)))
      .map(({ text, problemOf }) =>
        join(text).apply((known) => {
          // The value may be a secret.
          const problem = problemOf(known)?.replaceAll(JSON.stringify(known), '<Output>');
          if (problem) throw new Error(problem);
          return '';
        }),
      );
    return pulumi.concat(join(value), ...checked);
  }

  /** A placeholder that was encoded, cut or hashed on its way would otherwise reach the cluster as nonsense. */
  refuseLost(name: string): void {
    const position = [...this.values.keys()].findIndex((placeholder) => !this.used.has(placeholder));
    if (position < 0) return;
    throw new Error(
      `${name}: Output number ${position + 1} of those given to fromOutput() is in no manifest, so it would be ` +
        'ignored. If it was encoded, cut or compared, do that in apply() and give fromOutput() the result.',
    );
  }
}

const placeholdersIn = (text: string) => text.split(PLACEHOLDER).filter((_, position) => position % 2 === 1);

function swap(outputs: Outputs | undefined): Outputs | undefined {
  const previous = current;
  current = outputs;
  return previous;
}
