// The controller parses its flags with this table, and WarmfleetController its `args`.
import { parseArgs } from 'node:util';
import { parseDuration } from './duration';
import { isDnsLabel } from './syntax';

const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;

export const FLAGS = {
  namespace: { type: 'string', default: 'warmfleet', help: 'the namespace that holds the Leases' },
  listen: { type: 'string', default: '127.0.0.1:8080', help: 'the address of /healthz, /readyz and /metrics' },
  workers: { type: 'string', default: '8', help: 'reconciles that each queue runs at once' },
  resync: { type: 'string', default: '1h', help: 'how often everything is looked at again, from the caches' },
  'lease-duration': { type: 'string', default: '15s', help: 'how long a leader that died holds up the next' },
  'watch-timeout': { type: 'string', default: '1m', help: 'how long a silent connection can go unnoticed' },
  'log-level': { type: 'string', default: 'info', help: LOG_LEVELS.join(', ') },
  'no-concurrency': { type: 'boolean', default: false, help: 'leave everything of Tekton alone' },
  help: { type: 'boolean', short: 'h', default: false, help: 'show this text' },
} as const;

export const USAGE = [
  'Usage: warmfleet controller [flags]',
  '',
  'Keeps cache pools warm and enforces concurrency limits, in the cluster of the current kubeconfig.',
  "A control's guard policy lets only the controller's service account start runs. As anyone else, use --no-concurrency.",
  '',
  ...Object.entries(FLAGS).map(
    ([name, flag]) => `  --${(flag.type === 'string' ? `${name}=${flag.default}` : name).padEnd(24)}${flag.help}`,
  ),
].join('\n');

const DAY = 24 * 3_600_000;

/** Throws an error that names the flag at fault. */
export function parseFlags(args: string[]) {
  const { values } = parseArgs({ args, options: FLAGS });

  function refuse(name: keyof typeof FLAGS, expected: string): never {
    throw new Error(`--${name} is ${JSON.stringify(values[name])}, but must be ${expected}.`);
  }
  function duration(name: 'resync' | 'lease-duration' | 'watch-timeout'): number {
    const milliseconds = parseDuration(values[name]) ?? 0;
    return milliseconds >= 1000 && milliseconds <= DAY ? milliseconds : refuse(name, 'a duration from 1s to 24h');
  }

  const [, host, port] = /^\[?(.*?)\]?:(\d{1,5})$/.exec(values.listen) ?? refuse('listen', 'HOST:PORT or :PORT');
  return {
    help: values.help,
    namespace: isDnsLabel(values.namespace) ? values.namespace : refuse('namespace', "a namespace's name"),
    listen: {
      host: host || undefined,
      port: Number(port) < 65_536 ? Number(port) : refuse('listen', 'a port below 65536'),
    },
    workers: /^[1-9]\d*$/.test(values.workers) ? Number(values.workers) : refuse('workers', 'a whole number above 0'),
    resync: duration('resync'),
    leaseDuration: duration('lease-duration'),
    watchTimeout: duration('watch-timeout'),
    logLevel: LOG_LEVELS.find((level) => level === values['log-level']) ?? refuse('log-level', FLAGS['log-level'].help),
    concurrency: !values['no-concurrency'],
  };
}
