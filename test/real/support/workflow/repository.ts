// A repository with one of the workflows in test/real/workflows, whose jobs run the real actions in bubblewrap.
import { buildSync } from 'esbuild';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { API, exportsOf, push } from '../../../support/job-events';
import { program, source } from '../programs';
import { type JobOptions, ownedFolder, runInSandbox, SandboxDisk } from '../sandbox';

export interface Project {
  /** Its file in test/real/workflows. */
  workflow: string;
  options?: JobOptions;
  /** Makes the repository's files. What it leaves in /github/download is what a tool downloads. */
  files: string;
  /** Changes a source file, as each commit does. */
  change: string;
  /** The setup actions cannot download a tool here, so each `NAME/VERSION` in the tool cache is a link to this machine's. */
  tools?: Record<string, string>;
  /** For dockerd: how it is started without warmfleet and with it, and how it is stopped. */
  daemon?: { plain: string; guarded: string; stop: string };
}

/** A pool's disk, or else the home folder of a runner without warmfleet. */
export type Machine = SandboxDisk | string;

export interface Bytes {
  /** From and to the cache service. */
  restored: number;
  saved: number;
  git: number;
  downloaded: number;
  /** From the registry of images. */
  pulled: number;
}

const WORK = '/home/runner/_work';

const workerFolder = ownedFolder();
buildSync({ entryPoints: [join(__dirname, 'worker.ts')], bundle: true, platform: 'node', outdir: workerFolder });

export class Repository {
  readonly jobs;
  private readonly github = ownedFolder();
  private readonly clone = ownedFolder();
  private readonly options: JobOptions;
  private sha: string;
  private runs = 1000;

  constructor(
    private readonly project: Project,
    private readonly identity = API,
  ) {
    this.jobs = parse(readFileSync(join(__dirname, '../../workflows', project.workflow), 'utf8')).jobs;
    const { programs = [], folders, env } = project.options ?? {};
    this.options = {
      ...project.options,
      programs: [program('node24'), ...programs],
      folders: { ...folders, '/github': this.github, '/actions': source('actions'), '/worker': workerFolder },
      env: { RUNNER_TOOL_CACHE: `${WORK}/_tool`, ...env },
    };
    this.commit(`git init -q -b main; git init -q -b main --bare /github/origin.git\n${project.files}`);
  }

  commit(script = this.project.change) {
    const save = 'git add .; git -c user.name=a -c user.email=a@example.com commit -qm change';
    const output = runInSandbox(`(${script}\n)\n${save}; git push -q /github/origin.git main; git rev-parse HEAD`, {
      online: true,
      ...this.options,
      folders: { ...this.options.folders, '/workspace': this.clone },
    });
    this.sha = output.split('\n').at(-1);
  }

  /** Runs a job of the workflow, or any other. It throws if the job fails. */
  run(job: string | object, machine: Machine = ownedFolder(), more: JobOptions = {}) {
    const spec = typeof job === 'string' ? this.jobs[job] : job;
    const folder = ownedFolder();
    writeFileSync(join(folder, 'job.json'), JSON.stringify(spec));
    const name = this.identity.full_name.split('/')[1];
    const event = push(this.identity, 'main', {
      CI: 'true',
      GITHUB_ACTIONS: 'true',
      GITHUB_SHA: this.sha,
      GITHUB_REF_NAME: 'main',
      GITHUB_RUN_ID: String(this.runs++),
      GITHUB_JOB: 'test',
      GITHUB_WORKFLOW: 'ci',
      GITHUB_WORKSPACE: `${WORK}/${name}/${name}`,
      RUNNER_TEMP: `${WORK}/_temp`,
      RUNNER_OS: 'Linux',
      RUNNER_ARCH: process.arch.toUpperCase(),
      RUNNER_ENVIRONMENT: 'self-hosted',
    });
    const downloads = new Set<string>(
      spec.steps.flatMap(
        ({ uses }) => uses?.replace(/^([^/]+\/[^/@]+).*@(.+)/, `mkdir -p $1; cp -r /actions/$1 $1/$2`) ?? [],
      ),
    );
    const setUp = `rm -rf ${WORK}/_{actions,temp}; mkdir -p ${WORK}/_{actions,temp} $GITHUB_WORKSPACE
      (cd ${WORK}/_actions; ${[...downloads, ':'].join('; ')})`;
    const links = Object.entries(this.project.tools ?? {}).map(
      ([tool, path]) => `tool=$RUNNER_TOOL_CACHE/${tool}/${process.arch}
        [ -e $tool.complete ] || { mkdir -p \${tool%/*}; ln -s ${path} $tool; touch $tool.complete; }`,
    );
    const { daemon } = this.project;
    // dockerd needs root, and the steps must not have it.
    const asRunner = `chmod 755 /var; chmod 666 /var/run/docker.sock; chown -R 1001:1001 ${WORK} ~/.docker
      setpriv --reuid=1001 --regid=1001 --clear-groups --inh-caps=-all `;
    const steps = [...links, `${daemon ? asRunner : ''}node /worker/worker.js`].join('\n');
    const options = {
      ...this.options,
      asRoot: Boolean(daemon),
      ...more,
      folders: { ...this.options.folders, '/job': folder },
    };
    const output =
      machine instanceof SandboxDisk
        ? machine.job(steps, { ...options, event, before: [setUp, daemon?.guarded].join('\n'), after: daemon?.stop })
            .output
        : runInSandbox([exportsOf(event, '/tmp/event.json'), setUp, daemon?.plain, steps, daemon?.stop].join('\n'), {
            ...options,
            folders: { '/home/runner': machine, ...options.folders },
          });
    if (process.env.WARMFLEET_TEST_LOGS) console.error(output);
    const bytes: Bytes = JSON.parse(readFileSync(join(folder, 'bytes.json'), 'utf8'));
    return { output, ...bytes };
  }
}
