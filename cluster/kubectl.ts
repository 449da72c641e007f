// The commands reach a cluster through the caller's own kubectl, so they have its kubeconfig, its login and its rights.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { Field } from '../lib/manifest/field';

const PAGE = 2000;

/** In seconds, with time for a login. Given `--request-timeout`, a kubectl in a pod would ignore its ServiceAccount. */
const PATIENCE = 120;

export interface Connection {
  readonly kubeconfig?: string;
  readonly context?: string;
}

/** What kubectl said when it failed. `reason` is the API server's, such as `Forbidden` or `NotFound`, if it answered. */
export class KubectlError extends Error {
  readonly reason: string | undefined;

  constructor(output: string) {
    // Warnings come first, and a policy's refusal may take several lines.
    const last = /^Error from server.*/ms.exec(output)?.[0].trim() ?? output.trim().split('\n').at(-1) ?? '';
    super(last.replace(/^(error: |Error from server \(\w+\): )/, ''));
    this.reason = /^Error from server \((\w+)\)/.exec(last)?.[1];
  }
}

export const failedWith = (error: unknown, reason: string) => error instanceof KubectlError && error.reason === reason;

export class Kubectl {
  constructor(private readonly connection: Connection) {}

  /** Resolves to what kubectl printed. */
  async run(args: readonly string[], input = ''): Promise<string> {
    const { kubeconfig, context } = this.connection;
    const flags = Object.entries({ kubeconfig, context }).flatMap(([name, value]) =>
      value ? `--${name}=${value}` : [],
    );
    const child = spawn('kubectl', [...flags, ...args], { timeout: PATIENCE * 1000 });
    child.stdin.on('error', () => {}).end(input);
    const closed = once(child, 'close').catch((cause: unknown) => {
      throw new Error('kubectl could not be started. Install it, and put it on PATH.', { cause });
    });
    const [output, errors] = await Promise.all([text(child.stdout), text(child.stderr), closed]);
    if (child.killed) throw new KubectlError(`the cluster did not answer within ${PATIENCE} s.`);
    if (child.exitCode !== 0) throw new KubectlError(errors);
    return output;
  }

  /** An object by its path, such as `/api/v1/nodes/a`, unless it does not exist. */
  async get(path: string): Promise<Field | undefined> {
    try {
      return new Field(JSON.parse(await this.run(['get', '--raw', path])));
    } catch (error) {
      if (failedWith(error, 'NotFound')) return undefined;
      throw error;
    }
  }

  /** The items of a list, page by page. There are none of a kind that the cluster lacks. */
  async list(path: string): Promise<Field[]> {
    const items: Field[] = [];
    let next = '';
    do {
      const page = await this.get(`${path}?limit=${PAGE}&continue=${encodeURIComponent(next)}`);
      items.push(...(page?.get('items').items ?? []));
      next = page?.get('metadata', 'continue').text ?? '';
    } while (next !== '');
    return items;
  }

  async create(path: string, object: object): Promise<Field> {
    return new Field(JSON.parse(await this.run(['create', '--raw', path, '--filename=-'], JSON.stringify(object))));
  }

  async patch(resource: string, name: string, patch: object, namespace?: string): Promise<void> {
    const where = namespace === undefined ? [] : [`--namespace=${namespace}`];
    await this.run(['patch', resource, name, ...where, '--type=merge', `--patch=${JSON.stringify(patch)}`]);
  }

  async may(verb: string, resource: string, namespace?: string): Promise<boolean> {
    const [name, ...group] = resource.split('.');
    const [plural, subresource] = (name ?? '').split('/');
    const resourceAttributes = { verb, resource: plural, subresource, group: group.join('.'), namespace };
    const review = {
      apiVersion: 'authorization.k8s.io/v1',
      kind: 'SelfSubjectAccessReview',
      spec: { resourceAttributes },
    };
    const answer = await this.create('/apis/authorization.k8s.io/v1/selfsubjectaccessreviews', review);
    return answer.get('status', 'allowed').value === true;
  }
}
