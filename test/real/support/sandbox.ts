// Runs a job as its pod would, with the generated mounts, variables and scripts, but in bubblewrap and with this machine's
// tools. Unlike a pod of the one-node cluster, it can reach the package registries.
import { spawnSync } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CacheFolder, ContainerMode } from '../../../constructs';
import { poolIn, runnerOn } from '../../cache/fleet';
import { scratchFolder } from '../../support/processes';

const USER = 1001;
const SYSTEM = ['/usr', '/etc', '/bin', '/sbin', '/lib', '/lib64'].filter((path) => existsSync(path));
const TRUST = ['SSL_CERT_FILE', 'NODE_EXTRA_CA_CERTS', 'REQUESTS_CA_BUNDLE', 'PIP_CERT'];

export interface JobOptions {
  /** Without this, the job has a network of its own with nothing on it. */
  online?: boolean;
  /** Programs to put on PATH. The folder above each one's own is shown too. */
  programs?: string[];
  /** More folders of this machine, by the path at which the job sees them. */
  folders?: Record<string, string>;
  /** For dockerd, which a pod would run beside the job. */
  asRoot?: boolean;
  env?: Record<string, string>;
}

export function ownedFolder(parent = scratchFolder()) {
  const folder = mkdtempSync(join(parent, 'folder-'));
  chownSync(folder, USER, USER);
  return folder;
}

/** Runs a bash script in a workspace under a new home folder, and returns what it printed. It throws if that fails. */
export function runInSandbox(script: string, options: JobOptions = {}) {
  const { online = false, programs = [], asRoot = false, env = {} } = options;
  const folders = { '/home/runner': ownedFolder(), '/workspace': ownedFolder(), ...options.folders };
  const binFolders = programs.map((program) => dirname(realpathSync(program)));
  const prefixes = binFolders.map((folder) => folder.replace(/(\/share\/[^/]+)?\/bin$|\/lib\/dotnet$/, ''));
  const passwd = join(folders['/home/runner'], '.passwd');
  writeFileSync(passwd, `root:x:0:0::/root:/bin/sh\nrunner:x:${USER}:${USER}::/home/runner:/bin/sh\n`);
  const flags = [
    [
      '--unshare-pid',
      '--die-with-parent',
      '--cap-add',
      'ALL',
      '--proc',
      '/proc',
      '--dev',
      '/dev',
      '--bind',
      '/sys',
      '/sys',
    ],
    ['--perms', '1777', '--tmpfs', '/tmp', '--tmpfs', '/run', '--symlink', '/run', '/var/run', '--chdir', '/workspace'],
    online ? [] : ['--unshare-net'],
    [...SYSTEM, ...prefixes].map((path) => [...parentsOf(path), '--ro-bind', path, path]),
    ['--ro-bind', passwd, '/etc/passwd'],
    Object.entries(folders).map(([path, from]) => [...parentsOf(path), '--bind', from, path]),
  ].flat(2);
  const user = asRoot ? [] : ['setpriv', `--reuid=${USER}`, `--regid=${USER}`, '--clear-groups', '--inh-caps=-all'];
  const { status, stdout, error } = spawnSync('bwrap', [...flags, ...user, 'bash', '-ec', `exec 2>&1\n${script}`], {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
    maxBuffer: 1 << 28,
    env: {
      ...Object.fromEntries(TRUST.map((name) => [name, process.env[name]])),
      HOME: '/home/runner',
      USER: 'runner',
      CI: 'true',
      PATH: [...binFolders, '/usr/local/go/bin:/usr/local/bin:/usr/bin:/usr/sbin'].join(':'),
      ...env,
    },
  });
  if (error) throw new Error('This needs root, and bubblewrap on PATH.', { cause: error });
  if (status !== 0) throw new Error(`The job failed:\n${script}\n${stdout.slice(-3000)}`);
  return stdout.trim();
}

/** As a container runtime makes them. */
const parentsOf = (path: string) => ['--perms', '0755', '--dir', dirname(path)];

/** A disk that a runner with these kept folders gets job after job. */
export class SandboxDisk {
  private readonly pod;
  private readonly scripts = ownedFolder();

  constructor(
    keep: CacheFolder[],
    readonly path = scratchFolder(),
  ) {
    const { chart, pool } = poolIn('ci', { emptyAbovePercent: 99 });
    const containerMode = keep.includes(CacheFolder.DOCKER) ? ContainerMode.dockerInRunner() : ContainerMode.none();
    this.pod = runnerOn(pool, keep, { containerMode }).spec;
    const { data } = chart.toJson().find(({ kind }) => kind === 'ConfigMap');
    for (const [file, text] of Object.entries<string>(data)) writeFileSync(join(this.scripts, file), text);
  }

  /** Prepares the disk, and runs the script between the two hooks. `before` comes first, as a sidecar's start would. */
  job(script: string, { before = '', after = '', ...options }: JobOptions & { before?: string; after?: string } = {}) {
    const [[prepare], [runner]] = [this.pod.initContainers, this.pod.containers];
    const volumes = { cache: this.path, 'cache-scripts': this.scripts, 'cache-parents': ownedFolder() };
    const message = join(ownedFolder(), 'message');
    writeFileSync(message, '');
    chownSync(message, USER, USER);
    const foldersOf = ({ volumeMounts }) => {
      const mounts = volumeMounts.filter(({ mountPath }) => !mountPath.startsWith('/etc/'));
      const entries = mounts.map(({ name, mountPath, subPath = '' }) => [mountPath, join(volumes[name], subPath)]);
      return { ...Object.fromEntries(entries), '/dev/termination-log': message };
    };
    runInSandbox([...prepare.command, ...prepare.args].join(' '), { folders: foldersOf(prepare), asRoot: true });
    const found = readFileSync(message, 'utf8');

    const env = { ...options.env, ...Object.fromEntries(runner.env.map(({ name, value }) => [name, value])) };
    const hook = (stage: string) => `bash -e $ACTIONS_RUNNER_HOOK_JOB_${stage}`;
    const steps = [before, hook('STARTED'), `(\n${script}\n)`, hook('COMPLETED'), after].join('\n');
    const output = runInSandbox(steps, { ...options, env, folders: { ...options.folders, ...foldersOf(runner) } });
    return { found, output };
  }
}
