// No credential of the input may reach the output.
import { hasPlaceholder } from '../lib/manifest/placeholders';
import { Field, isMap, type Key } from '../lib/manifest/field';
import { type Data, mapIn, without } from './data';
import { redacted, SECRET_NAME, TOKEN } from '../lib/manifest/secrets';

/** Such a variable may also hold a switch, the path of a file, or another variable. */
const HARMLESS = /^(true|false|\d{0,3}|\/[\w./-]*|\$\(\w+\))$/i;

const holdsToken = (text: string) => text.search(TOKEN) >= 0;

/** The object with each credential replaced by a reference to a Secret, or else blanked. */
export function withoutCredentials(object: unknown, name: string, note: (text: string) => void): unknown {
  const secret = `${name}-env`;
  const fromSecret = (variable: string, at: Field) => {
    note(`${at.place} holds a credential. Put it in the Secret ${secret}, as the key ${variable}.`);
    return { name: variable, valueFrom: { secretKeyRef: { name: secret, key: variable } } };
  };
  let moved = 0;

  const clean = (field: Field): unknown => {
    const { value } = field;
    if (typeof value === 'string') {
      if (holdsToken(value))
        note(`${field.place} holds a credential, in a field that cannot refer to a Secret. It is now REDACTED.`);
      return redacted(value);
    }
    if (Array.isArray(value)) return field.items.map(clean);
    if (!isMap(value)) return value;
    const own = variable(field) ?? proxy(field) ?? value;
    const cleaned = (key: Key) => clean(new Field(own[key], field, key));
    const { added, start } = commandLine(field);
    const result = Object.fromEntries(
      Object.keys(own).map((key) => [key, Object.hasOwn(start, key) ? start[key] : cleaned(key)]),
    );
    return added.length > 0
      ? { ...result, env: [...new Field(result.env).items.map((item) => item.value), ...added] }
      : result;
  };

  const variable = (entry: Field): Data | undefined => {
    const [variableName = '', { value }] = [entry.get('name').text, entry.get('value')];
    if (!/env$/i.test(String(entry.parent?.key)) || (typeof value !== 'string' && typeof value !== 'number'))
      return undefined;
    const text = String(value);
    const isSecret =
      holdsToken(text) ||
      (SECRET_NAME.test(variableName) && !HARMLESS.test(text) && !(hasPlaceholder(text) && /^[$%{<_]/.test(text)));
    return isSecret ? fromSecret(variableName, entry) : undefined;
  };

  const proxy = (server: Field): Data | undefined => {
    const url = server.get('url').text;
    if (server.parent?.key !== 'proxy' || !url?.includes('@')) return undefined;
    note(`${server.place}.url holds a login. Put it in the Secret ${name}-proxy, as the keys username and password.`);
    return { ...mapIn(server), url: url.replace(/^(\w+:\/\/)?.*@/, '$1'), credentialSecretRef: `${name}-proxy` };
  };

  /** Kubernetes expands `$(NAME)` in a container's command and arguments. */
  const commandLine = (container: Field): { start: Data; added: Data[] } => {
    const added: Data[] = [];
    if (!/containers$/i.test(String(container.parent?.key))) return { start: {}, added };
    const expanded = (list: Field) =>
      Array.isArray(list.value)
        ? list.items.map((item) => {
            if (item.text === undefined) return clean(item);
            const afterFlag =
              /^--?[\w-]*(token|password|secret)$/i.test(list.get(Number(item.key) - 1).text ?? '') &&
              !/^[-$]/.test(item.text);
            return item.text.replaceAll(afterFlag ? /^[^]+$/g : TOKEN, () => {
              added.push(fromSecret(`CREDENTIAL_${++moved}`, item));
              return `$(CREDENTIAL_${moved})`;
            });
          })
        : undefined;
    return {
      start: without({ command: expanded(container.get('command')), args: expanded(container.get('args')) }),
      added,
    };
  };

  return clean(new Field(object));
}
