import type { ApiObject } from 'cdk8s';
import type { Construct } from 'constructs';
import { Manifest, type ManifestOptions } from '../core/manifest';
import { nameOf, namespaceOf, OBJECT_PROPS, type ObjectProps } from '../core/naming';
import { FLAG, isBlank, type KnownProps, optional, propError, TEXT } from '../core/props';

/** What every Argo CD Application that warmfleet generates takes. */
export interface ApplicationProps extends ObjectProps {
  /**
   * Argo CD's namespace. The chart's is not used, because Argo CD ignores Applications that are anywhere else.
   *
   * @default "argocd"
   */
  readonly namespace?: string;

  /**
   * The Argo CD project. It must allow cluster-scoped objects.
   *
   * @default "default"
   */
  readonly project?: string;

  /**
   * The name of the cluster to deploy to, as `argocd cluster list` shows it.
   *
   * @default the cluster that Argo CD runs in
   */
  readonly cluster?: string;

  /**
   * Whether Argo CD syncs, prunes and undoes manual changes without being asked.
   *
   * @default true
   */
  readonly automated?: boolean;
}

export const APPLICATION_PROPS: KnownProps<ApplicationProps> = {
  ...OBJECT_PROPS,
  automated: optional(FLAG),
  cluster: optional(TEXT),
  project: optional(TEXT),
};

/** What one kind of Application adds to the common part. */
interface Particulars extends Omit<ManifestOptions, 'ignoreRules'> {
  readonly source: object;
  readonly destinationNamespace?: string;
  readonly applicationOptions: readonly string[];
  readonly ignoreDifferences?: object;
  /** Whether deleting the Application deletes what it deployed. */
  readonly cascade: boolean;
}

/**
 * Argo CD does not try a failed commit again by itself, and the first try fails while another Application is still
 * installing a CRD. These waits add up to 20 minutes.
 */
const RETRY = { limit: 10, backoff: { duration: '10s', factor: 2, maxDuration: '3m' } };

/** The Application object of `owner`, which it is named after. */
export function application(owner: Construct, props: ApplicationProps, particulars: Particulars): ApiObject {
  const { namespace = 'argocd', project = 'default', cluster, automated = true, ignoreRules } = props;
  const { source, destinationNamespace, applicationOptions, ignoreDifferences, cascade, ...options } = particulars;
  for (const [prop, value] of Object.entries({ project, cluster })) {
    if (isBlank(value)) {
      throw propError(owner, `${prop} is empty, so Argo CD would not sync. Name one, or leave ${prop} out.`);
    }
  }

  const body = {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata: {
      name: nameOf(owner, props),
      namespace: namespaceOf(owner, { namespace }),
      finalizers: cascade ? ['resources-finalizer.argocd.argoproj.io'] : undefined,
    },
    spec: {
      project,
      source,
      destination: {
        ...(cluster === undefined ? { server: 'https://kubernetes.default.svc' } : { name: cluster }),
        namespace: destinationNamespace,
      },
      syncPolicy: {
        automated: automated ? { prune: true, selfHeal: true } : undefined,
        // Client-side apply copies an object into an annotation, which large CRDs and ConfigMaps do not fit.
        syncOptions: ['ServerSideApply=true', ...applicationOptions],
        retry: RETRY,
      },
      ignoreDifferences,
    },
  };
  return new Manifest(owner, 'Resource', body, { ...options, ignoreRules });
}
