// A text prop may hold a token, such as AWS CDK's `${Token[123]}`, that one of the App's resolvers fills in at synthesis.
import { ApiObject, App, resolve } from 'cdk8s';
import type { Construct } from 'constructs';
import { isLazy, propError } from './props';

/** cdk8s gives every App these. They are known by name, since the App may come from another copy of cdk8s. */
const BUILT_IN = new Set(['LazyResolver', 'ImplicitTokenResolver', 'NumberStringUnionResolver']);

/** What a text will be in the manifests. Resolvers may only be asked during synthesis. */
export function resolveText(construct: Construct, text: string): string {
  // A resolver wants to know the object that the text is in. The nearest one stands in for it.
  for (const { node } of construct.node.scopes.toReversed()) {
    const object = node.findAll().find((each) => each instanceof ApiObject);
    if (object) return String(resolve([], text, object));
  }
  return text;
}

/**
 * Checks a text prop that the rules cannot check. In an App with resolvers, text that fails may be a token, so it is
 * resolved and checked again at synthesis.
 *
 * @param problemOf gives the error's message, or nothing for good text
 */
export function checkText(construct: Construct, text: string, problemOf: (text: string) => string | undefined): void {
  if (isLazy(text)) {
    throw propError(construct, 'a Lazy value cannot be part of a name or an address. Give text, or a token in text.');
  }
  const problem = problemOf(text);
  if (problem === undefined) return;
  const { resolvers } = App.of(construct);
  if (resolvers.every((resolver) => BUILT_IN.has(resolver.constructor.name))) throw propError(construct, problem);
  construct.node.addValidation({
    validate: () => [problemOf(resolveText(construct, text))].filter((message) => message !== undefined),
  });
}

/** For a value that is made before any construct, and so has no App to ask. The rules check what it resolves to. */
export function looksLikeToken(text: string): boolean {
  return /[${<%@#[]/.test(text);
}

/** A value that is computed at synthesis. An App from another copy of cdk8s would not recognise our copy's `Lazy`. */
export function atSynthesis(produce: () => unknown): { resolve(): unknown } {
  return { resolve: produce };
}
