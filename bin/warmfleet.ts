#!/usr/bin/env node
import { format } from 'node:util';

interface Command {
  readonly arguments: string;
  readonly summary: string;
  /** Each command loads its own code, so that the controller does not carry the rules in memory. */
  run(args: string[]): Promise<number> | void;
}

const COMMANDS: Readonly<Record<string, Command>> = {
  check: {
    arguments: 'FILE|DIR|- ...',
    summary: 'find mistakes in manifests and in Helm values for ARC',
    run: async (args) => (await import('./check.js')).runCheck(args),
  },
  import: {
    arguments: 'FILE ...',
    summary: 'print a cdk8s app for runners that exist as Helm values or manifests',
    run: async (args) => (await import('./import.js')).runImport(args),
  },
  adopt: {
    arguments: 'FILE|-',
    summary: "hand the fields of a Helm release's live objects to a new field manager",
    run: async (args) => (await import('./adopt.js')).runAdopt(args),
  },
  diff: {
    arguments: 'OLD NEW',
    summary: 'say what a change of manifests will do to jobs and caches',
    run: async (args) => (await import('./diff.js')).runDiff(args),
  },
  doctor: {
    arguments: '[FILE|DIR ...]',
    summary: 'say whether the manifests, or what is installed, will work on a cluster',
    run: async (args) => (await import('./doctor.js')).runDoctor(args),
  },
  status: {
    arguments: '[POOL]',
    summary: "show which repositories fill a pool's disks, and how warm their jobs are",
    run: async (args) => (await import('./status.js')).runStatus(args),
  },
  purge: {
    arguments: '--repo R|--all',
    summary: 'throw caches away, so that no later job gets those files',
    run: async (args) => (await import('./purge.js')).runPurge(args),
  },
  controller: {
    arguments: '',
    summary: 'run the controller against the current kubeconfig',
    run() {
      // The same bundle as in the image, where its flags come first.
      process.argv.splice(2, 1);
      require('#controller');
    },
  },
  '--version': {
    arguments: '',
    summary: 'print the version',
    run() {
      const manifest: unknown = require('warmfleet/package.json');
      if (manifest instanceof Object && 'version' in manifest) console.log(manifest.version);
    },
  },
};

const USAGE = `Usage: warmfleet <command> [flags]

${Object.entries(COMMANDS)
  .map(([name, command]) => `  ${`${name} ${command.arguments}`.padEnd(23)}${command.summary}`)
  .join('\n')}

Each command takes --help.`;

const [name, ...args] = process.argv.slice(2);

if (name !== undefined && Object.hasOwn(COMMANDS, name)) {
  const exitCode = COMMANDS[name]?.run(args);
  const fail = (why: unknown) => {
    console.error(`warmfleet ${name}: ${why instanceof Error ? why.message : String(why)}`);
    process.exitCode = 2;
  };
  if (exitCode instanceof Promise) {
    process.stdout.on('error', (error: Error) => fail(`the output could not be written: ${error.message}`));
    // Node takes a short write to a full disk for success, so only a further write shows it.
    console.log = (...parts: unknown[]) => [format(...parts), '\n'].forEach((text) => process.stdout.write(text));
    exitCode.then((code) => (process.exitCode ||= code), fail);
  }
} else if (name === '--help' || name === '-h') {
  console.log(USAGE);
} else {
  console.error(name === undefined ? USAGE : `warmfleet: there is no command "${name}".\n\n${USAGE}`);
  process.exitCode = 2;
}
