import { type Alias, isAlias, isMap, isScalar, type ParsedNode, Scalar, type YAMLMap, type YAMLSeq } from 'yaml';
import type { Key } from '../../manifest/field';
import { plainScalar } from '../../manifest/scalars';

/** A value as kubectl would read it, and where each part of it is written. */
export interface Tree {
  readonly value: unknown;
  /** That of its key, if it has one. */
  readonly offset: number;
  readonly children?: ReadonlyMap<Key, Tree>;
  /** About how many bytes it takes, with every alias written out. */
  readonly size: number;
}

/** Well-formed YAML that kubectl would not read. */
export class Unreadable extends Error {
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super(message);
  }
}

/** What a value costs beside its text. */
const OVERHEAD = 16;
const DEEPEST = 200;
/** An empty Map takes some 200 bytes, and `{}` only two. */
const NO_CHILDREN: ReadonlyMap<Key, Tree> = new Map();
const TYPED = /^tag:yaml.org,2002:(bool|int|float|null)$/;

/** Reads the documents of one file. An alias shares its anchor's tree, so it costs nothing until the rules walk it. */
export class TreeReader {
  /** Each key that replaces an earlier one in its map. */
  readonly repeatedKeys: { readonly key: string; readonly offset: number }[] = [];
  private readonly anchors = new Map<string, Tree>();

  /** @param spare how many bytes the aliases may add */
  constructor(private spare: number) {}

  document(contents: ParsedNode | null): Tree {
    this.anchors.clear();
    return this.read(contents, 0);
  }

  private read(node: ParsedNode | null, depth: number): Tree {
    if (node === null) return { value: null, offset: 0, size: OVERHEAD };
    const [offset] = node.range;
    if (depth > DEEPEST) throw new Unreadable(`This is nested more than ${DEEPEST} levels deep.`, offset);
    if (isAlias(node)) return this.alias(node, offset);
    if (node.anchor !== undefined) this.anchors.delete(node.anchor);
    const tree = isScalar(node)
      ? { value: scalar(node), offset, size: OVERHEAD + node.source.length }
      : isMap(node)
        ? this.map(node, depth)
        : this.list(node, depth);
    if (node.anchor !== undefined) this.anchors.set(node.anchor, tree);
    return tree;
  }

  private alias({ source }: Alias, offset: number): Tree {
    const tree = this.anchors.get(source);
    if (!tree) throw new Unreadable('This alias needs a finished anchor above it, in the same document.', offset);
    if (tree.size > this.spare) throw new Unreadable('Its aliases expand too far, as in an alias bomb.', offset);
    this.spare -= tree.size;
    return { ...tree, offset };
  }

  private list(node: YAMLSeq.Parsed, depth: number): Tree {
    const items = node.items.map((item) => this.read(item, depth + 1));
    const children = items.length > 0 ? new Map(items.entries()) : NO_CHILDREN;
    const size = items.reduce((sum, item) => sum + item.size, OVERHEAD);
    return { value: items.map((item) => item.value), offset: node.range[0], children, size };
  }

  private map(node: YAMLMap.Parsed, depth: number): Tree {
    const children = new Map<string, Tree>();
    const own = new Set<string>();
    for (const pair of node.items) {
      const { value: name, offset } = this.read(pair.key, depth + 1);
      const tree = this.read(pair.value, depth + 1);
      if (typeof name !== 'string' && typeof name !== 'number' && typeof name !== 'boolean') {
        throw new Unreadable('A key must be text.', offset);
      }
      const key = String(name);
      if (key === '<<' && isScalar(pair.key) && pair.key.type === Scalar.PLAIN) {
        // Unlike the specification, kubectl lets a merge replace the keys above it.
        for (const merged of mergedBy(tree, offset))
          for (const [each, child] of merged) children.set(String(each), child);
      } else {
        if (own.has(key)) this.repeatedKeys.push({ key, offset });
        own.add(key);
        children.set(key, { value: tree.value, offset, children: tree.children, size: tree.size });
      }
    }
    const value: Record<string, unknown> = {};
    let size = OVERHEAD;
    for (const [key, child] of children) {
      // Assigning `__proto__` would set the prototype.
      if (key === '__proto__') Object.defineProperty(value, key, { value: child.value, enumerable: true });
      else value[key] = child.value;
      size += child.size + key.length;
    }
    return { value, offset: node.range[0], children: children.size > 0 ? children : NO_CHILDREN, size };
  }
}

function scalar({ source, tag, type }: Scalar.Parsed): unknown {
  return (tag === undefined ? type === Scalar.PLAIN : TYPED.test(tag)) ? plainScalar(source) : source;
}

/** The maps that a merge key stands for, with the one that wins last. */
function mergedBy(tree: Tree, offset: number): ReadonlyMap<Key, Tree>[] {
  const maps = Array.isArray(tree.value) ? [...(tree.children?.values() ?? [])].reverse() : [tree];
  return maps.map(({ value, children }) => {
    if (!children || Array.isArray(value)) throw new Unreadable('<< takes a map, or a list of maps.', offset);
    return children;
  });
}

/** Where a field is written, or else the nearest thing above it that is. */
export function offsetOf(tree: Tree, [key, ...rest]: readonly Key[]): number {
  const child = key === undefined ? undefined : tree.children?.get(key);
  return child ? offsetOf(child, rest) : tree.offset;
}
