import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { groupOf } from '../../lib/api/kinds';

export const HEALTH_PATCH = 'constructs/gitops/argocd-cm.yaml';

function lua(value) {
  if (typeof value === 'string') return `"${[...Buffer.from(value)].map((byte) => `\\${byte}`).join('')}"`;
  if (typeof value !== 'object' || value === null) return String(value ?? 'nil');
  const key = (name: string) => (Array.isArray(value) ? Number(name) + 1 : lua(name));
  return `{${Object.entries(value)
    .map(([name, each]) => `[${key(name)}]=${lua(each)}`)
    .join()}}`;
}

/**
 * An object's health by the script for its kind in `settings`, the data of argocd-cm. Undefined if there is none.
 * As in Argo CD, the script runs in Lua 5.1 and has no string library, and of `os` only the time.
 */
export function healthOf(object, settings = parse(readFileSync(HEALTH_PATCH, 'utf8')).data) {
  const script = settings[`resource.customizations.health.${groupOf(object.apiVersion)}_${object.kind}`];
  if (!script) return undefined;
  const input = `
    local check = assert(loadstring(${lua(script)}))
    debug.setmetatable("", nil)
    setfenv(check, { obj = ${lua(object)}, ipairs = ipairs, pairs = pairs, table = table, tostring = tostring,
      require = function(name) return ({ os = { time = os.time, date = os.date } })[name] end })
    local health = check()
    io.write(health.status, "\\n", health.message)`;
  const [status, ...message] = execFileSync('lua5.1', ['-'], { input, encoding: 'utf8' }).split('\n');
  return { status, message: message.join('\n') };
}
