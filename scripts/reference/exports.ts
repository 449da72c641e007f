import ts from 'typescript';

export interface ApiMember {
  readonly name: string;
  /** The member as a declaration file would give it. */
  readonly signature: string;
  /** Set for a property. */
  readonly type?: string;
  readonly optional: boolean;
  readonly doc: string;
  readonly fallback?: string;
}

export interface Export {
  readonly entry: string;
  readonly name: string;
  readonly kind: 'class' | 'interface' | 'other';
  readonly heading: string;
  readonly doc: string;
  /** The exported types that it takes further members from. */
  readonly bases: readonly string[];
  readonly members: readonly ApiMember[];
}

const ENTRIES = { warmfleet: 'constructs/index.ts', 'warmfleet/pulumi': 'constructs/pulumi/index.ts' };
const FULLY = ts.TypeFormatFlags.NoTruncation | ts.TypeFormatFlags.UseAliasDefinedOutsideCurrentScope;
const HIDDEN = ts.ModifierFlags.Private | ts.ModifierFlags.Protected;

/** What users can import, as the compiler sees it. */
export function readExports(): Export[] {
  const options = { strict: true, skipLibCheck: true, module: ts.ModuleKind.Node20 };
  const program = ts.createProgram(Object.values(ENTRIES), options);
  const checker = program.getTypeChecker();
  const exported = Object.entries(ENTRIES).flatMap(([entry, file]) => {
    const source = program.getSourceFile(file);
    const module = source && checker.getSymbolAtLocation(source);
    if (!module) throw new Error(`${file} exports nothing`);
    return checker.getExportsOfModule(module).map((alias) => ({ entry, symbol: checker.getAliasedSymbol(alias) }));
  });
  const publicNodes = new Map<ts.Node, string>(
    exported.flatMap(({ symbol }) => (symbol.declarations ?? []).map((node) => [node, symbol.name])),
  );

  const docOf = (of: ts.Symbol | ts.Signature) => ts.displayPartsToString(of.getDocumentationComment(checker));
  const textOf = (node: ts.Node) =>
    node
      .getText()
      .replace(/\/\*\*[^]*?\*\/|^export /g, '')
      .replace(/\s+/g, ' ');
  const isPublic = (node: ts.Declaration) =>
    !program.isSourceFileFromExternalLibrary(node.getSourceFile()) &&
    !(ts.getCombinedModifierFlags(node) & HIDDEN) &&
    !ts.getJSDocTags(node).some(({ tagName }) => tagName.text === 'internal');

  function callOf(name: string, signature: ts.Signature): ApiMember {
    const call = checker.signatureToString(signature, undefined, FULLY);
    return { name, signature: name + call, optional: false, doc: docOf(signature) };
  }

  function membersOf(symbol: ts.Symbol, node: ts.Declaration, prefix: string): ApiMember[] {
    const name = prefix + symbol.name;
    const resolved = checker.getTypeOfSymbol(symbol);
    if (symbol.flags & ts.SymbolFlags.Method) return resolved.getCallSignatures().map((call) => callOf(name, call));
    const written = ts.isPropertySignature(node) || ts.isPropertyDeclaration(node) ? node.type : undefined;
    const type = written ? textOf(written) : checker.typeToString(resolved, undefined, FULLY);
    const optional = Boolean(symbol.flags & ts.SymbolFlags.Optional);
    const fallback = ts.displayPartsToString(symbol.getJsDocTags().find((tag) => tag.name === 'default')?.text);
    return [
      { name, signature: `${name}${optional ? '?' : ''}: ${type}`, type, optional, doc: docOf(symbol), fallback },
    ];
  }

  return exported.map(({ entry, symbol }): Export => {
    const { name, declarations: [node] = [] } = symbol;
    if (!node) throw new Error(`${name} has no declaration`);
    const common = { entry, name, doc: docOf(symbol) };
    if (!ts.isClassDeclaration(node) && !ts.isInterfaceDeclaration(node)) {
      const [call] = ts.isFunctionDeclaration(node) ? checker.getTypeOfSymbol(symbol).getCallSignatures() : [];
      const heading = call ? `function ${callOf(name, call).signature}` : textOf(node);
      return { ...common, kind: 'other', heading, bases: [], members: [] };
    }

    const bases = new Set<string>();
    const own = (type: ts.Type, prefix: string) =>
      type.getProperties().flatMap((member) => {
        const [declaration] = member.declarations ?? [];
        if (!declaration || !isPublic(declaration)) return [];
        const base = declaration.parent === node ? undefined : publicNodes.get(declaration.parent);
        if (base) bases.add(base);
        return base ? [] : membersOf(member, declaration, prefix);
      });
    const kind = ts.isClassDeclaration(node) ? 'class' : 'interface';
    const statics = checker.getTypeOfSymbol(symbol);
    const constructors = statics
      .getConstructSignatures()
      .filter(({ declaration }) => !declaration || isPublic(declaration));
    const members = [
      ...constructors.map((call) => callOf(`new ${name}`, call)),
      ...(kind === 'class' ? own(statics, `${name}.`) : []),
      ...own(checker.getDeclaredTypeOfSymbol(symbol), ''),
    ];
    const generics = node.typeParameters ? `<${node.typeParameters.map(textOf).join(', ')}>` : '';
    return { ...common, kind, heading: `${kind} ${name}${generics}`, bases: [...bases], members };
  });
}
