// The app that `import` prints is data first, so that the very code which is printed can also be run and compared.
import * as cdk8s from 'cdk8s';
import { Secret, ServiceAccount } from 'cdk8s-plus-27';
import * as warmfleet from '../constructs';
import { isMap } from '../lib/manifest/field';

const MODULES: Readonly<Record<string, object>> = { cdk8s, 'cdk8s-plus-27': { Secret, ServiceAccount }, warmfleet };

/** A call such as `Scaling.fixed(1)`, `new App()` or `builder.apiObject.addJsonPatch(…)`. Arguments are data or code. */
export class Call {
  constructor(
    readonly callee: string,
    readonly args: readonly unknown[],
    /** What the callee is a member of, unless it is imported. */
    readonly on?: Call | Constant,
  ) {}
}

/** A value that gets a name. It is declared before the first statement that uses it. */
export class Constant {
  constructor(
    readonly hint: string,
    readonly value: Call,
  ) {}
}

export const call = (callee: string, ...args: unknown[]) => new Call(callee, args);

export type Statement = Call | Constant;

/** Runs statements, and remembers the value of each constant. */
export class Interpreter {
  private readonly constants = new Map<Constant, unknown>();

  run(code: unknown): unknown {
    if (code instanceof Constant) {
      if (!this.constants.has(code)) this.constants.set(code, this.run(code.value));
      return this.constants.get(code);
    }
    if (code instanceof Call) return this.call(code);
    if (Array.isArray(code)) return code.map((item) => this.run(item));
    return isMap(code) ? Object.fromEntries(definedIn(code).map(([key, value]) => [key, this.run(value)])) : code;
  }

  private call({ callee, args, on }: Call): unknown {
    const names = callee.replace('new ', '').split('.');
    let owner: unknown;
    let target = on ? this.run(on) : (MODULES[moduleOf(names[0]) ?? ''] ?? globalThis);
    for (const name of names) {
      owner = target;
      target = Reflect.get(Object(owner), name);
    }
    if (typeof target !== 'function') throw new TypeError(`${callee} is not a function.`);
    const values = args.map((argument) => this.run(argument));
    return callee.startsWith('new ') ? Reflect.construct(target, values) : Reflect.apply(target, owner, values);
  }
}

const moduleOf = (name = '') => Object.keys(MODULES).find((module) => name in (MODULES[module] ?? {}));
const definedIn = (map: object): [string, unknown][] => Object.entries(map).filter(([, value]) => value !== undefined);

const WIDTH = 120;
const RESERVED =
  `await break case catch class const continue debugger default delete do else enum export extends false finally
  for function if implements import in instanceof interface let new null package private protected public return static
  super switch this throw true try typeof var void while with yield arguments eval undefined require module exports`.split(
    /\s+/,
  );

/** Writes statements as TypeScript, laid out much as Prettier would. */
export class Printer {
  private readonly names = new Map<Constant, string>();
  private readonly imports = new Set<string>();
  private readonly lines: string[] = [];

  /** Adds statements that belong together, after a blank line. */
  paragraph(statements: readonly Statement[]): void {
    this.lines.push('');
    for (const statement of statements) {
      if (statement instanceof Constant) this.declare(statement);
      else this.lines.push(`${this.print(statement, '', 0)};`);
    }
  }

  get text(): string {
    const imports = Object.keys(MODULES).flatMap((module) => {
      const names = [...this.imports].filter((name) => moduleOf(name) === module).sort();
      return names.length > 0 ? [`import { ${names.join(', ')} } from '${module}';`] : [];
    });
    return [...imports, ...this.lines].join('\n');
  }

  private declare(constant: Constant): string {
    const known = this.names.get(constant);
    if (known !== undefined) return known;
    const words = constant.hint.match(/[a-zA-Z0-9]+/g) ?? [];
    const camel = words
      .map((word, index) => (index > 0 ? word.charAt(0).toUpperCase() + word.slice(1) : word.toLowerCase()))
      .join('');
    const stem =
      /^[a-z]/.test(camel) && !RESERVED.includes(camel)
        ? camel
        : `the${camel.charAt(0).toUpperCase()}${camel.slice(1)}`;
    const value = this.print(constant.value, '', stem.length + 9);
    const taken = new Set(this.names.values());
    let name = stem;
    for (let count = 2; taken.has(name); count++) name = `${stem}${count}`;
    this.names.set(constant, name);
    this.lines.push(`const ${name} = ${value};`);
    return name;
  }

  /** @param used how much of the line stands before it, after the indent. With -Infinity it stays on one line. */
  private print(code: unknown, indent: string, used: number): string {
    if (code instanceof Constant) return this.declare(code);
    if (typeof code === 'string') return quote(code);
    if (typeof code !== 'object' || code === null) return String(code);
    if (used !== -Infinity) {
      const flat = this.print(code, indent, -Infinity);
      if (indent.length + used + flat.length < WIDTH && !flat.includes('\n')) return flat;
    }
    const inner = `${indent}  `;
    const group = (open: string, items: readonly [prefix: string, value: unknown][], close: string) => {
      const isShorthand = (prefix: string, text: string, value: unknown) =>
        value instanceof Constant && prefix === `${text}: `;
      const parts = items.map(([prefix, value]) => {
        const text = this.print(value, inner, used === -Infinity ? used : prefix.length);
        return isShorthand(prefix, text, value) ? text : prefix + text;
      });
      const pad = open === '{' && parts.length > 0 ? ' ' : '';
      if (used === -Infinity || parts.length === 0) return `${open}${pad}${parts.join(', ')}${pad}${close}`;
      return `${open}\n${parts.map((line) => `${inner}${line},\n`).join('')}${indent}${close}`;
    };
    const unnamed = (items: readonly unknown[]) => items.map((item): [string, unknown] => ['', item]);
    const keyed = (map: object) => definedIn(map).map(([key, value]): [string, unknown] => [`${keyOf(key)}: `, value]);
    if (Array.isArray(code)) return group('[', unnamed(code), ']');
    if (!(code instanceof Call)) return group('{', keyed(code), '}');

    if (!code.on) this.imports.add(code.callee.replace('new ', '').split('.')[0] ?? '');
    const head = `${code.on ? `${this.print(code.on, indent, -Infinity)}.` : ''}${code.callee}(`;
    const last = code.args.at(-1);
    if (used === -Infinity || !isMap(last) || last instanceof Call || last instanceof Constant)
      return group(head, unnamed(code.args), ')');
    const leading = code.args.slice(0, -1).map((argument) => `${this.print(argument, indent, -Infinity)}, `);
    return `${head}${leading.join('')}${this.print(last, indent, WIDTH)})`;
  }
}

function keyOf(key: string): string {
  if (key === '__proto__') return `[${quote(key)}]`;
  return /^[A-Za-z_$][\w$]*$/.test(key) ? key : quote(key, false);
}

/** A script keeps its lines, in a template literal. */
function quote(text: string, mayBreak = true): string {
  const mark = mayBreak && text.trim().includes('\n') ? '`' : "'";
  const escaped = text.replaceAll(/[\\'`\p{Cc}\p{Cs}\p{Cf}\p{Zl}\p{Zp}]|\$(?=\{)/gu, (character) => {
    if (character === '\\' || character === mark) return `\\${character}`;
    if (character === "'" || character === '`') return character;
    if (character === '$') return mark === '`' ? '\\$' : '$';
    if (character === '\n') return mark === '`' ? '\n' : '\\n';
    return `\\u{${character.codePointAt(0)?.toString(16)}}`;
  });
  return mark + escaped + mark;
}
