import { ApiObject, type ApiObjectMetadata, type ApiObjectProps } from 'cdk8s';
import type { Construct } from 'constructs';
import { IGNORE_RULES_ANNOTATION, SYNC_OPTIONS, SYNC_WAVE } from '../../lib/api/labels';
import { isClusterScoped } from '../../lib/api/kinds';
import { isMap } from '../../lib/manifest/field';
import { enableRules, renderOnce } from './validation';
import { Wave } from './wave';
import { quoteForKubectl } from './yaml-text';

export interface ManifestOptions {
  /** @default Wave.SUPPORT */
  readonly wave?: Wave;
  readonly syncOptions?: readonly string[];
  readonly ignoreRules?: readonly string[];
}

/** Every object that warmfleet generates. Adding one to an app makes the app run the rules at synthesis. */
export class Manifest extends ApiObject {
  private readonly hasReservedKeys: boolean;

  constructor(scope: Construct, id: string, body: ApiObjectProps, options: ManifestOptions = {}) {
    const props = { ...body, metadata: annotated(body.metadata, options) };
    const escaped = renameKeys(props, RESERVED_KEYS, ESCAPED_KEYS);
    super(scope, id, Object.assign({ ...props }, escaped));
    this.hasReservedKeys = escaped !== props;
    if (isClusterScoped(body.kind)) dropNamespace(this);
    enableRules(this);
  }

  override toJson(): unknown {
    return renderOnce(this, () => quoteForKubectl(this.render()));
  }

  /** The manifest with its patches. A subclass overrides this, since a copy of `toJson()`'s result loses its quoting. */
  protected render(): unknown {
    const json: unknown = super.toJson();
    return this.hasReservedKeys ? renameKeys(json, ESCAPED_KEYS, RESERVED_KEYS) : json;
  }
}

/** A chart stamps its namespace on cluster-scoped objects too. The server would drop it, and a diff would show that. */
function dropNamespace(object: ApiObject): void {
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

/** cdk8s reads a map's `constructor` to tell it from an instance, and loses `__proto__`. Both are valid map keys. */
const RESERVED_KEYS = ['constructor', '__proto__'];
const ESCAPED_KEYS = RESERVED_KEYS.map((key) => `${key}\0`);

/** The value with the keys in `from` renamed to those in `to`. Only the maps and lists that change are copied. */
function renameKeys(value: unknown, from: readonly string[], to: readonly string[]): unknown {
  if (!hasKey(value, from)) return value;
  if (Array.isArray(value)) return value.map((item) => renameKeys(item, from, to));
  const entries = Object.entries(isMap(value) ? value : {});
  return Object.fromEntries(entries.map(([key, child]) => [to[from.indexOf(key)] ?? key, renameKeys(child, from, to)]));
}

function hasKey(value: unknown, keys: readonly string[]): boolean {
  if (Array.isArray(value)) return value.some((item) => hasKey(item, keys));
  if (!isMap(value) || Object.getPrototypeOf(value) !== Object.prototype) return false;
  return Object.keys(value).some((key) => keys.includes(key) || hasKey(value[key], keys));
}
