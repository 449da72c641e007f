import { ApiObject, type ApiObjectMetadata, type ApiObjectProps } from 'cdk8s';
import type { Construct } from 'constructs';
import { Scalar } from 'yaml';
import { IGNORE_RULES_ANNOTATION, SYNC_OPTIONS, SYNC_WAVE } from '../../lib/api/labels';
import { isClusterScoped } from '../../lib/api/kinds';
import { enableRules, renderOnce } from './validation';
import { Wave } from './wave';

export interface ManifestOptions {
  /** @default Wave.SUPPORT */
  readonly wave?: Wave;
  readonly syncOptions?: readonly string[];
  readonly ignoreRules?: readonly string[];
}

/** Every object that warmfleet generates. Adding one to an app makes the app run the rules at synthesis. */
export class Manifest extends ApiObject {
  constructor(scope: Construct, id: string, body: ApiObjectProps, options: ManifestOptions = {}) {
    super(scope, id, { ...body, metadata: annotated(body.metadata, options) });
    if (isClusterScoped(body.kind)) dropNamespace(this);
    enableRules(this);
  }

  override toJson(): unknown {
    const json = renderOnce(this, () => super.toJson());
    quoteLookalikes(json);
    return json;
  }
}

/** A chart stamps its namespace on cluster-scoped objects too. The server would drop it, and a diff would show that. */
export function dropNamespace(object: ApiObject): void {
  Object.assign(object.metadata, { namespace: undefined });
}

/** The metadata with the annotations that these options stand for. */
export function annotated(metadata: ApiObjectMetadata | undefined, options: ManifestOptions): ApiObjectMetadata {
  const { wave = Wave.SUPPORT, syncOptions = [], ignoreRules = [] } = options;
  const annotations = {
    ...(wave !== Wave.SUPPORT && { [SYNC_WAVE]: String(wave) }),
    ...(syncOptions.length > 0 && { [SYNC_OPTIONS]: syncOptions.join(',') }),
    ...(ignoreRules.length > 0 && { [IGNORE_RULES_ANNOTATION]: ignoreRules.join(',') }),
    ...metadata?.annotations,
  };
  return { ...metadata, annotations };
}

/** Text such as `0o755` or `0X1F`, which cdk8s writes bare and kubectl then reads as a number. */
const LOOKS_LIKE_A_NUMBER = /^[-+]?0_*[oOXB][0-9a-fA-F_]+$/;

/** A quoted Scalar is written with its quotes, and is plain text again in JSON. */
function quoteLookalikes(node: unknown): void {
  if (typeof node !== 'object' || node === null) return;
  for (const [key, value] of Object.entries(node)) {
    if (typeof value !== 'string') quoteLookalikes(value);
    else if (LOOKS_LIKE_A_NUMBER.test(value)) {
      Reflect.set(node, key, Object.assign(new Scalar(value), { type: Scalar.QUOTE_DOUBLE }));
    }
  }
}
