import type { ConfigMapKeySelector, EnvVar } from 'kubernetes-types/core/v1';
import { checkValue, LIST, PLAIN_TEXT } from '../../core/props';
import { checkText, fromTokens, refuseLate } from '../../core/tokens';
import { localName, type RunnerBase } from '../base';
import type { CaCertificate, GitHub, HttpProxy } from '../options/github';
import type { PodPart } from './parts';

const ACCOUNT = /^\w[\w-]*$/;
const REPOSITORY = /^\w[\w-]*\/(?!\.\.?$)[\w.-]+$/;

/** The scope's name. It becomes part of a URL, where a stray slash would make an organization a repository. */
export function scopeName(fleet: RunnerBase, { scope, name }: GitHub): string {
  const [pattern, example] = scope === 'repository' ? [REPOSITORY, 'example-org/api'] : [ACCOUNT, 'example-org'];
  checkText(fleet, name, (text) =>
    typeof text === 'string' && pattern.test(text) && !text.endsWith('.git')
      ? undefined
      : `GitHub.${scope}(${JSON.stringify(text)}) is not a name that GitHub has, so no runner could register. ` +
        `Give the name alone, as in "${example}".`,
  );
  return name;
}

/** The scheme, host and port of an address that has nothing else. */
export function originOf(fleet: RunnerBase, prop: string, address: string): string {
  checkText(fleet, address, (text) => {
    if (text.includes('@')) {
      return `${prop} has a user name or password in it, which would end up in Git. Put them in a Secret, as credentials.`;
    }
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return undefined;
    return (
      `${prop} is ${JSON.stringify(text)}, so it would not be reached. ` +
      'Give http:// or https://, the host and an optional port, with no path.'
    );
  });
  return address.replace(/\/$/, '');
}

export function certificateRef(fleet: RunnerBase, { configMap, key = 'ca.crt' }: CaCertificate): ConfigMapKeySelector {
  return { name: localName(fleet, 'caCertificate.configMap', configMap), key };
}

export function trustPart(fleet: RunnerBase, certificate: CaCertificate): PodPart {
  const { name, key } = certificateRef(fleet, certificate);
  const mount = { name: 'github-server-tls-cert', subPath: 'ca.crt', readOnly: true };
  // run.sh adds this folder to the system's bundle, for git and curl. It reads only files that end in .crt.
  const forJobs = { ...mount, mountPath: '/usr/local/share/ca-certificates/github-server.crt' };
  // dockerd, and a legacy runner's registration, start before run.sh does so. Both read every file in this folder.
  const forDaemons = { ...mount, mountPath: '/etc/ssl/certs/github-server-ca.pem' };
  return {
    prop: 'github.caCertificate',
    volumes: [{ name: mount.name, configMap: { name, items: [{ key, path: mount.subPath }] } }],
    runner: {
      env: [
        { name: 'NODE_EXTRA_CA_CERTS', value: forJobs.mountPath },
        { name: 'RUNNER_UPDATE_CA_CERTS', value: '1' },
      ],
      volumeMounts: [forJobs, forDaemons],
    },
    dockerd: { volumeMounts: [forDaemons] },
  };
}

export function proxyEnv(fleet: RunnerBase, { url, noProxy = [], credentials }: HttpProxy): EnvVar[] {
  const origin = originOf(fleet, 'proxy.url', url);
  checkValue(fleet, 'proxy.noProxy', noProxy, { ...LIST, entries: PLAIN_TEXT });
  const secret = credentials && localName(fleet, 'proxy.credentials', credentials);
  const login = ['username', 'password'].map((key) => ({
    name: `PROXY_${key.toUpperCase()}`,
    valueFrom: { secretKeyRef: { name: secret, key } },
  }));
  // The login goes after the scheme, which may be inside a token.
  if (secret && !origin.includes('://')) refuseLate(fleet, 'proxy.url, beside credentials,', origin);
  const withScheme = () => (origin.includes('://') ? origin : fromTokens(fleet, (read) => read(origin)));
  const value = secret ? withScheme().replace('://', '://$(PROXY_USERNAME):$(PROXY_PASSWORD)@') : origin;
  return [
    ...(secret ? login : []),
    { name: 'http_proxy', value },
    { name: 'https_proxy', value },
    ...(noProxy.length > 0 ? [{ name: 'no_proxy', value: noProxy.join(',') }] : []),
  ];
}
