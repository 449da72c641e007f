#!/usr/bin/env node

const USAGE = `Usage: warmfleet <command> [flags]

  check FILE|DIR|- ...   find mistakes in runner, cache and concurrency manifests
  controller             run the controller against the current kubeconfig
  --version              print the version

Each command takes --help.`;

const [command, ...args] = process.argv.slice(2);

if (command === 'check') {
  // Loaded on demand, so that the controller does not carry the rules in memory.
  void import('./check/run.js').then(async ({ runCheck }) => (process.exitCode = await runCheck(args)));
} else if (command === 'controller') {
  // The same bundle as in the cluster, where its flags come first.
  process.argv.splice(2, 1);
  require('#controller');
} else if (command === '--version') {
  const manifest: unknown = require('warmfleet/package.json');
  console.log(Reflect.get(Object(manifest), 'version'));
} else if (command === '--help' || command === '-h') {
  console.log(USAGE);
} else {
  console.error(command === undefined ? USAGE : `warmfleet: there is no command "${command}".\n\n${USAGE}`);
  process.exitCode = 2;
}
