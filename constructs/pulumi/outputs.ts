import * as pulumi from '@pulumi/pulumi';
import type { IResolver } from 'cdk8s';
import type { Field } from '../../lib/manifest/field';

const PLACEHOLDER = /(warmfleet-output-\d+-end)/;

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

/** For an App. By itself, cdk8s would only say that it "can't render non-simple object". */
export const REFUSE_UNWRAPPED: IResolver = {
  resolve({ key, value }) {
    if (pulumi.Output.isInstance(value)) throw new Error(`${key.join('.')} ${UNWRAPPED}`);
  },
};

/** cdk8s takes only plain values, so Outputs cross it as placeholders and are put back in the finished manifests. */
export class Outputs {
  private readonly values = new Map<string, pulumi.Input<string>>();
  private readonly used = new Set<string>();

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
    // With a capture group, split puts the placeholders at the odd positions.
    const parts = value.split(PLACEHOLDER).map((part, position) => {
      if (position % 2 === 0) return part;
      const output = this.values.get(part);
      if (!output) throw refuse('holds a placeholder of another Warmfleet. Call fromOutput() again in this one.');
      this.used.add(part);
      return output;
    });
    return pulumi.concat(...parts);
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

function swap(outputs: Outputs | undefined): Outputs | undefined {
  const previous = current;
  current = outputs;
  return previous;
}
