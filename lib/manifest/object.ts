import { groupOf, isClusterScoped, type Kind } from '../api/kinds';
import { Field } from './field';

export type KindName = Pick<Kind, 'apiVersion' | 'kind'>;

/** A whole manifest. */
export class ManifestObject extends Field {
  readonly apiVersion = this.get('apiVersion').text ?? '';
  readonly group = groupOf(this.apiVersion);
  readonly kind = this.get('kind').text ?? '';
  readonly metadata = this.get('metadata');
  readonly spec = this.get('spec');
  readonly name = this.metadata.get('name').text ?? '';
  /** Absent from a cluster-scoped object, and from one that leaves it to whoever applies it. */
  readonly namespace = isClusterScoped(this.kind, this.group) ? undefined : this.metadata.get('namespace').text;
  /** What its file does not show, as nouns: the lines that a template fills in. */
  readonly unseen: readonly string[] = [];

  constructor(
    value: unknown,
    /** Objects of different origins may be meant for different clusters. */
    readonly origin = '',
  ) {
    super(value);
  }

  is({ apiVersion, kind }: KindName): boolean {
    return this.kind === kind && this.group === groupOf(apiVersion);
  }

  /** Whether it was read back from a cluster, and so holds what controllers wrote as well as what a person did. */
  get isLive(): boolean {
    const stamped = ['uid', 'resourceVersion', 'creationTimestamp'].some((key) => this.metadata.get(key).isSet);
    return stamped || this.get('status').members.length > 0;
  }

  /** What two objects have in common if applying one replaces the other. */
  get identity(): string | undefined {
    return this.name === '' ? undefined : `${this.group} ${this.title}`;
  }

  /** Such as `RunnerSet ci/builder`. */
  get title(): string {
    return `${this.kind} ${this.namespace === undefined ? '' : `${this.namespace}/`}${this.name}`.trim();
  }
}
