import type { IConfigMap, ISecret } from 'cdk8s-plus-27';
import { checkProps, type KnownProps, MAP, optional, required, TEXT, TEXT_LIST } from '../../core/props';

/** The certificate of a private authority, in PEM format. */
export interface CaCertificate {
  /** The ConfigMap that holds it, in the runners' namespace. */
  readonly configMap: IConfigMap;

  /**
   * Its key in that ConfigMap.
   *
   * @default "ca.crt"
   */
  readonly key?: string;
}

/** A proxy for HTTP and HTTPS. */
export interface HttpProxy {
  /** Its address, such as `http://proxy.example.com:3128`. */
  readonly url: string;

  /**
   * Hosts, domains and address ranges that are reached directly.
   *
   * @default everything goes through the proxy
   */
  readonly noProxy?: readonly string[];

  /**
   * A Secret in the runners' namespace with the keys `username` and `password`. Kubernetes puts them into the proxy's
   * URL as they are, so they must need no percent-encoding.
   *
   * @default the proxy asks for none
   */
  readonly credentials?: ISecret;
}

export interface GitHubOptions {
  /**
   * A Secret in the runners' namespace, with the key `github_token` or with `github_app_id`,
   * `github_app_installation_id` and `github_app_private_key`. A RunnerScaleSet must have one.
   *
   * @default the credentials that the legacy controller was installed with
   */
  readonly credentials?: ISecret;

  /**
   * The address of a GitHub Enterprise Server, for a RunnerScaleSet. The legacy kinds have no field for it: ARC reads
   * it from the key `github_enterprise_url` of their credentials.
   *
   * @default "https://github.com"
   */
  readonly url?: string;

  /**
   * A private authority that the runner, its jobs and dockerd trust. So does ARC, for a RunnerScaleSet.
   *
   * @default only the image's own authorities are trusted
   */
  readonly caCertificate?: CaCertificate;

  /**
   * The proxy that the runner, its jobs and a Docker sidecar use. So does ARC, for a RunnerScaleSet.
   *
   * @default none
   */
  readonly proxy?: HttpProxy;
}

export interface GitHubGroupOptions extends GitHubOptions {
  /**
   * The runner group to join. It must exist on GitHub.
   *
   * @default GitHub's default group
   */
  readonly runnerGroup?: string;
}

const CERTIFICATE: KnownProps<CaCertificate> = { configMap: required(), key: optional(TEXT) };
const PROXY: KnownProps<HttpProxy> = { url: required(TEXT), noProxy: optional(TEXT_LIST), credentials: optional() };
const OPTIONS: KnownProps<GitHubOptions> = {
  credentials: optional(),
  url: optional(TEXT),
  caCertificate: optional(MAP),
  proxy: optional(MAP),
};
const GROUP_OPTIONS: KnownProps<GitHubGroupOptions> = { ...OPTIONS, runnerGroup: optional(TEXT) };

/** Where runners register, and how they reach it. */
export class GitHub {
  /** Runners for one repository, named as `owner/name`. */
  static repository(name: string, options: GitHubOptions = {}): GitHub {
    return new GitHub('repository', name, options);
  }

  /** Runners for the repositories of an organization. */
  static organization(name: string, options: GitHubGroupOptions = {}): GitHub {
    return new GitHub('organization', name, options);
  }

  /** Runners for the organizations of an enterprise, named by the slug in its address. */
  static enterprise(name: string, options: GitHubGroupOptions = {}): GitHub {
    return new GitHub('enterprise', name, options);
  }

  private constructor(
    /** What kind of thing the runners belong to. */
    readonly scope: 'repository' | 'organization' | 'enterprise',
    /** Its name on GitHub. */
    readonly name: string,
    /** @internal */
    readonly options: GitHubGroupOptions,
  ) {
    const call = `GitHub.${scope}()`;
    checkProps<GitHubOptions>(call, options, scope === 'repository' ? OPTIONS : GROUP_OPTIONS);
    if (options.caCertificate) checkProps(call, options.caCertificate, CERTIFICATE, 'caCertificate');
    if (options.proxy) checkProps(call, options.proxy, PROXY, 'proxy');
  }
}
