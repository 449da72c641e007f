// Runs a job as its pod would, with the generated mounts, variables and scripts, but in bubblewrap and with this machine's
// tools. Unlike a pod of the one-node cluster, it can reach the package registries.
import { execFileSync, spawnSync } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CacheFolder, type CachePoolProps, ContainerMode, type KeepOptions } from '../../../constructs';
import { parseReport } from '../../../lib/api/job-report';
import { poolIn, runnerOn } from '../../cache/fleet';
import { exportsOf, type JobEvent, push } from '../../support/job-events';
import { launch, scratchFolder } from '../../support/processes';

const USER = 1001;
const NODE = '/actions-runner/externals/node24/bin/node';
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

/** A new ext4 filesystem, as on a cache disk. */
export function newFilesystem() {
  const [image, folder] = [`${scratchFolder()}/image`, scratchFolder()];
  execFileSync('mkfs.ext4', ['-q', '-E', 'lazy_itable_init=0,lazy_journal_init=0', image, '20G']);
  execFileSync('mount', ['-o', 'loop', image, folder]);
  // A real disk's writes do not pass through the page cache a second time.
  const device = execFileSync('findmnt', ['--noheadings', '--output=SOURCE', folder], { encoding: 'utf8' }).trim();
  execFileSync('losetup', ['--direct-io=on', device]);
  process.prependListener('exit', () => execFileSync('umount', ['--lazy', folder]));
  return folder;
}

function sandboxed(script: string, options: JobOptions) {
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
    ['--ro-bind', passwd, '/etc/passwd', '--tmpfs', '/usr/local/sbin'],
    Object.entries(folders).map(([path, from]) => [...parentsOf(path), '--bind', from, path]),
  ].flat(2);
  const user = asRoot ? [] : ['setpriv', `--reuid=${USER}`, `--regid=${USER}`, '--clear-groups', '--inh-caps=-all'];
  return {
    args: [...flags, ...user, 'bash', '-ec', `exec 2>&1\n${script}`],
    env: {
      ...Object.fromEntries(TRUST.map((name) => [name, process.env[name]])),
      HOME: '/home/runner',
      USER: 'runner',
      CI: 'true',
      PATH: [...binFolders, '/usr/local/go/bin:/usr/local/bin:/usr/bin:/usr/sbin'].join(':'),
      ...env,
    },
  };
}

/** Runs a bash script in a workspace under a new home folder, and returns what it printed. It throws if that fails. */
export function runInSandbox(script: string, options: JobOptions = {}) {
  const { args, env } = sandboxed(script, options);

  const { status, stdout, error } = spawnSync('bwrap', args, {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
    maxBuffer: 1 << 28,
    env,
  });
  if (error) throw new Error('This needs root, and bubblewrap on PATH.', { cause: error });
  if (status !== 0) throw new Error(`The job failed:\n${script}\n${stdout.slice(-3000)}`);
  return stdout.trim();
}

/** As a container runtime makes them. */
const parentsOf = (path: string) => ['--perms', '0755', '--dir', dirname(path)];

interface DiskJobOptions extends JobOptions {
  event?: JobEvent;
  /** Scripts for before the first hook, as a sidecar's start would be, and for after the second. */
  before?: string;
  after?: string;
  /** A script that runs beside serve-cache, whose pid is in `$serve`. It can write to /measures. */
  besideSidecar?: string;
}

/** A disk that a runner with these kept folders gets job after job. */
export class SandboxDisk {
  private readonly pod;
  private readonly program = ownedFolder();

  constructor(
    kept: CacheFolder[] | KeepOptions,
    readonly path = scratchFolder(),
    poolProps: Partial<CachePoolProps> = {},
  ) {
    const { chart, pool } = poolIn('ci', { emptyAbovePercent: 99, ...poolProps });
    const cache = { pool, ...(Array.isArray(kept) ? { keep: kept } : kept) };
    const keep = cache.keep ?? cache.alsoKeep ?? [];
    const containerMode = keep.includes(CacheFolder.DOCKER) ? ContainerMode.dockerInRunner() : ContainerMode.none();
    this.pod = runnerOn(pool, keep, { containerMode, cache }).spec;
    const { data } = chart.toJson().find(({ kind }) => kind === 'ConfigMap');
    for (const [file, text] of Object.entries<string>(data)) writeFileSync(join(this.program, file), text);
  }

  /** Prepares the disk, starts serve-cache, and runs the script between the two hooks. */
  job(
    script: string,
    { event = push(), before = '', after = '', besideSidecar = '', ...options }: DiskJobOptions = {},
  ) {
    const [[prepare], [runner, serve]] = [this.pod.initContainers, this.pod.containers];
    const empty = Object.fromEntries(this.pod.volumes.map(({ name }) => [name, ownedFolder()]));
    const volumes = { ...empty, cache: this.path, 'cache-program': this.program };
    const measures = ownedFolder();
    const foldersOf = ({ name, volumeMounts }) => {
      const mounts = volumeMounts.filter(({ mountPath }) => !mountPath.startsWith('/etc/'));
      const entries = mounts.map(({ name, mountPath, subPath = '' }) => [mountPath, join(volumes[name], subPath)]);
      writeFileSync(join(measures, name), '');
      chownSync(join(measures, name), USER, USER);
      const own = { '/dev/termination-log': join(measures, name), '/measures': measures, [NODE]: process.execPath };
      return { ...Object.fromEntries(entries), ...own };
    };
    const lineOf = ({ command, args = [] }) => [...command, ...args].map((word) => `'${word}'`).join(' ');
    const timed = (name: string, command: string) =>
      `start=$EPOCHREALTIME; ${command}; echo "$start $EPOCHREALTIME" >/measures/${name}`;
    runInSandbox(timed('prepare', lineOf(prepare)), { folders: foldersOf(prepare), asRoot: true });
    const sidecar = sandboxed(`${lineOf(serve)} & serve=$!\n${besideSidecar}\nwait`, {
      folders: foldersOf(serve),
      asRoot: true,
    });
    const served = launch('bwrap', sidecar.args, { env: sidecar.env, stdio: 'ignore' });

    const env = { ...options.env, ...Object.fromEntries(runner.env.map(({ name, value }) => [name, value])) };
    const hook = (stage: string) => timed(stage.toLowerCase(), `bash -e $ACTIONS_RUNNER_HOOK_JOB_${stage}`);
    const steps = [
      exportsOf(event, '/tmp/event.json'),
      before,
      hook('STARTED'),
      `(\n${script}\n)`,
      hook('COMPLETED'),
      after,
    ];
    try {
      const output = runInSandbox(steps.join('\n'), {
        ...options,
        env,
        folders: { ...options.folders, ...foldersOf(runner) },
      });
      const read = (name: string) => readFileSync(join(measures, name), 'utf8');
      const secondsOf = (name: string) =>
        read(name)
          .split(' ')
          .map(Number)
          .reduce((start, end) => end - start);
      const seconds = {
        prepare: secondsOf('prepare'),
        started: secondsOf('started'),
        completed: secondsOf('completed'),
      };
      if (process.env.WARMFLEET_TEST_LOGS) console.error(`--- warmfleet's seconds: ${JSON.stringify(seconds)}`);
      return { job: parseReport(read('runner')).job, output, seconds, read };
    } finally {
      served.kill('SIGKILL');
    }
  }
}
