import { ApiObject } from 'cdk8s';
import { Construct } from 'constructs';
import { posix } from 'node:path';
import { AUTOSCALER, RUNNER_DEPLOYMENT } from '../../lib/arc/names';
import { groupOf } from '../../lib/api/kinds';
import { Field } from '../../lib/manifest/field';
import { declareOrderedDeletion } from '../core/deletion-order';
import { checkProps, FLAG, isBlank, type KnownProps, optional, propError, required, TEXT } from '../core/props';
import { atSynthesis, checkText } from '../core/tokens';
import { plainJson } from '../core/validation';
import { application, APPLICATION_PROPS, type ApplicationProps } from './application';

export interface ArgoCdApplicationProps extends ApplicationProps {
  /** The Git repository that the synthesized manifests are committed to. */
  readonly repoUrl: string;

  /**
   * Their folder, from the root of the repository.
   *
   * @default "manifests"
   */
  readonly path?: string;

  /**
   * The branch, tag or commit to follow.
   *
   * @default "HEAD", the repository's default branch
   */
  readonly revision?: string;

  /**
   * Whether `kubectl delete` of the Application also deletes what it deployed, and so the pools' disks.
   * `argocd app delete` does that either way.
   *
   * @default false
   */
  readonly cascade?: boolean;
}

const PROPS: KnownProps<ArgoCdApplicationProps> = {
  ...APPLICATION_PROPS,
  cascade: optional(FLAG),
  path: optional(TEXT),
  repoUrl: required(TEXT),
  revision: optional(TEXT),
};

/** GitHub also takes a token in place of the user name. A plain user name is usual on other hosts. */
const WITH_CREDENTIALS = /^https?:\/\/(?:[^/]*:|gh[a-z]_|github_pat_)[^/]*@/i;

/** A URL, or SSH's `user@host:path`. A `file://` URL is a folder in Argo CD's own container. */
const WITH_HOST = /^(?:file:\/\/|[a-z][a-z+]*:\/\/[^\s/]|[^\s/@]+@[^\s/:]+:|\$\{\w+\})\S*$/i;

/** The Argo CD Application that syncs this app's manifests. It may be one of them, and then keeps itself up to date. */
export class ArgoCdApplication extends Construct {
  /** The Application. */
  readonly apiObject: ApiObject;

  constructor(scope: Construct, id: string, props: ArgoCdApplicationProps) {
    super(scope, id);
    checkProps(this, props, PROPS);
    const { repoUrl, path = 'manifests', revision = 'HEAD', cascade = false } = props;
    for (const [prop, value] of Object.entries({ repoUrl, path, revision })) {
      if (isBlank(value)) throw propError(this, `${prop} is empty, so Argo CD would find no manifests. Set ${prop}.`);
    }
    if (WITH_CREDENTIALS.test(repoUrl)) {
      throw propError(
        this,
        'repoUrl holds a password or a token, which would be committed with the manifests. ' +
          'Take it out, and give it to Argo CD in a repository Secret.',
      );
    }
    checkText(this, repoUrl, (text) =>
      WITH_HOST.test(text)
        ? undefined
        : `repoUrl is ${JSON.stringify(text)}, which names no host, so Argo CD could not fetch it. ` +
          'Write it as in "https://github.com/example-org/clusters" or "git@github.com:example-org/clusters.git".',
    );
    checkText(this, path, (text) =>
      /^(\/|\.\.(\/|$))/.test(posix.normalize(text))
        ? `path is ${JSON.stringify(text)}, which leads out of the repository, so Argo CD would refuse it. ` +
          'Give the folder from the root of the repository, such as "clusters/ci/manifests".'
        : undefined,
    );

    declareOrderedDeletion(this);
    this.apiObject = application(this, props, {
      source: { repoURL: repoUrl, path, targetRevision: revision },
      applicationOptions: [
        // A pool's StorageClass is deleted and made again whenever it is applied.
        'ApplyOutOfSyncOnly=true',
        'RespectIgnoreDifferences=true',
        // ARC's and Tekton's CRDs may come from an Application that this very sync creates.
        'SkipDryRunOnMissingResource=true',
      ],
      // Resolved at synthesis, when the app has all its fleets.
      ignoreDifferences: atSynthesis(() => [...autoscaledFields(this.node.root), ownTracking(this.apiObject)]),
      cascade,
      // An Application that pruned itself would take everything else with it, or abandon it.
      syncOptions: ['Prune=false'],
    });
  }
}

/**
 * Keeps Argo CD from marking the Application as one of its own resources. It still syncs it. But a cascade deletes nothing
 * while any tracked resource is being deleted, and would wait for ever for the Application itself.
 */
function ownTracking({ apiGroup, kind, name, metadata }: ApiObject): object {
  const jsonPointers = [
    '/metadata/annotations/argocd.argoproj.io~1tracking-id',
    '/metadata/labels/app.kubernetes.io~1instance',
  ];
  return { group: apiGroup, kind, namespace: metadata.namespace, name, jsonPointers };
}

/**
 * What ARC's autoscaler writes. Fleets are listed one by one: a rule for their whole kind would also make
 * Argo CD ignore a new size for a fixed one.
 */
function autoscaledFields(app: Construct): object[] {
  const group = groupOf(AUTOSCALER.apiVersion);
  const fleets = app.node
    .findAll()
    .filter((each) => each instanceof ApiObject)
    .filter(({ kind, apiGroup }) => kind === AUTOSCALER.kind && apiGroup === group)
    .map((autoscaler) => {
      const json = new Field(plainJson(autoscaler));
      const target = json.get('spec', 'scaleTargetRef');
      return {
        group,
        kind: target.get('kind').text ?? RUNNER_DEPLOYMENT.kind,
        namespace: json.get('metadata', 'namespace').text,
        name: target.get('name').text,
        jsonPointers: ['/spec/replicas', '/spec/effectiveTime'],
      };
    });
  return [{ group, kind: AUTOSCALER.kind, jsonPointers: ['/spec/capacityReservations'] }, ...fleets];
}
