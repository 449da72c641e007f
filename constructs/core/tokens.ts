// A text prop may hold a token, such as AWS CDK's `${Token[123]}`, that one of the App's resolvers fills in at synthesis.
import { isDeepStrictEqual } from 'node:util';
import { ApiObject, App, type IResolver, resolve } from 'cdk8s';
import type { Construct } from 'constructs';
import { isLazy, propError } from './props';

/** cdk8s gives every App these. They are known by name, since the App may come from another copy of cdk8s. */
const BUILT_IN = new Set(['LazyResolver', 'ImplicitTokenResolver', 'NumberStringUnionResolver']);

function hasResolvers(construct: Construct): boolean {
  return App.of(construct).resolvers.some((resolver) => !BUILT_IN.has(resolver.constructor.name));
}

type TextCheck = (text: string) => string | undefined;

/** A resolver whose tokens get their values only after synthesis, as Pulumi's Outputs do. */
export interface LateResolver extends IResolver {
  holdsToken(text: string): boolean;
  /** Has the text checked once it is known, before anything that holds it is applied. */
  checkLater(text: string, problemOf: TextCheck): void;
  /** For text whose tokens stand between double quotes: their values will be escaped as in JSON. */
  escapeLater(text: string): string;
}

const isLateResolver = (resolver: IResolver): resolver is LateResolver => 'checkLater' in resolver;

/** The resolver of a value that is not known at synthesis. */
export function lateResolverOf(construct: Construct, value: unknown): LateResolver | undefined {
  return App.of(construct)
    .resolvers.filter(isLateResolver)
    .find((resolver) => typeof value === 'string' && resolver.holdsToken(value));
}

/** For text that decides what is generated, and so cannot wait for a value that comes after synthesis. */
export function refuseLate(construct: Construct, prop: string, text: string): void {
  if (lateResolverOf(construct, text))
    throw propError(construct, `${prop} is ${JSON.stringify(text)}, and it decides what is generated.`);
}

/** What a value will be in the manifests. A resolver need not know that before synthesis. */
export function resolveValue(construct: Construct, value: unknown): unknown {
  // A resolver wants to know the object that the value is in. The nearest one stands in for it.
  for (const { node } of construct.node.scopes.toReversed()) {
    const object = node.findAll().find((each) => each instanceof ApiObject);
    if (object) return resolve([], value, object);
  }
  const standIn = new ApiObject(construct, 'stand-in', { apiVersion: 'v1', kind: 'ConfigMap' });
  construct.node.tryRemoveChild(standIn.node.id);
  return resolve([], value, standIn);
}

export function resolveText(construct: Construct, text: string): string {
  return String(resolveValue(construct, text));
}

/**
 * Works something out from text that may hold a token or be a Lazy value, where that cannot wait: a kept folder's path
 * decides which volumes the pod has. The resolvers are asked now, and synthesis stops if their final answer gives
 * another result.
 *
 * @param compute passes each such text through `read`
 */
export function fromTokens<Result>(construct: Construct, compute: (read: (text: string) => string) => Result): Result {
  const mayHoldTokens = hasResolvers(construct);
  const answers = new Map<string, string>();
  const result = compute((text) => {
    if (!mayHoldTokens && !isLazy(text)) return text;
    try {
      answers.set(text, resolveText(construct, text));
    } catch {
      // It may know the token by synthesis, and will throw again if it does not.
      answers.set(text, isLazy(text) ? '' : text);
    }
    return answers.get(text) ?? text;
  });
  if (answers.size === 0) return result;
  construct.node.addValidation({
    validate() {
      const read = (text: string) => resolveText(construct, text);
      const [late] = [...answers].find(([text, answer]) => read(text) !== answer) ?? [];
      if (late === undefined || isDeepStrictEqual(compute(read), result)) return [];
      return [
        `${isLazy(late) ? 'A Lazy value' : JSON.stringify(late)} decides what this construct generates, but its resolver did not yet have the final ` +
          'value when the construct was made. Define what the token stands for first, or give text.',
      ];
    },
  });
  return result;
}

/**
 * Checks a text prop that the rules cannot check. In an App with resolvers, text that fails may be a token, so it is
 * resolved and checked again at synthesis.
 *
 * @param problemOf gives the error's message, or nothing for good text
 */
export function checkText(construct: Construct, text: string, problemOf: TextCheck): void {
  if (isLazy(text)) {
    throw propError(construct, 'a Lazy value cannot be part of a name or an address. Give text, or a token in text.');
  }
  const late = lateResolverOf(construct, text);
  if (late) {
    return late.checkLater(text, (known) => {
      const problem = problemOf(known);
      return problem && propError(construct, problem).message;
    });
  }
  const problem = problemOf(text);
  if (problem === undefined) return;
  if (!hasResolvers(construct)) throw propError(construct, problem);
  construct.node.addValidation({
    validate: () => [problemOf(resolveText(construct, text))].filter((message) => message !== undefined),
  });
}

/** For a value that is made before any construct, and so has no App to ask. The rules check what it resolves to. */
export function looksLikeToken(text: string): boolean {
  return /[${<%@#[]/.test(text);
}

/** A value as JSON text, made at synthesis. Tokens are filled in first, so that their values are quoted too. */
export function jsonAtSynthesis(construct: Construct, value: unknown, indent?: number): { resolve(): unknown } {
  return atSynthesis(() => {
    const json = JSON.stringify(resolveValue(construct, value), undefined, indent);
    return lateResolverOf(construct, json)?.escapeLater(json) ?? json;
  });
}

/** A value that is computed at synthesis. An App from another copy of cdk8s would not recognise our copy's `Lazy`. */
export function atSynthesis(produce: () => unknown): { resolve(): unknown } {
  return { resolve: produce };
}
