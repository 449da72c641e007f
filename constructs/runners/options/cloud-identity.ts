import { checkProps, checkValue, optional, type PropType, required, TEXT } from '../../core/props';
import type { PodPart } from '../pod/parts';

export interface TokenOptions {
  /** Whom the token is for, as that service expects to find it. */
  readonly audience: string;

  /**
   * The folder in which the file `token` appears. The kubelet renews it.
   *
   * @default "/var/run/secrets/identity"
   */
  readonly folder?: string;
}

/** The rule `identity-malformed` checks the text itself, once any token in it is resolved. */
const ID: PropType = { example: 'text that is not empty', fits: (value) => TEXT.fits(value) && value !== '' };

/** Who jobs are to a cloud or a vault, proven by the pod's service account and not by a stored key. */
export class CloudIdentity {
  /** An IAM role for the service account (IRSA). It works with or without EKS's pod identity webhook. */
  static aws(roleArn: string): CloudIdentity {
    checkValue('CloudIdentity.aws()', 'the role', roleArn, ID);
    // The volume and variables have the webhook's own names, so it sees them and adds no second set.
    const folder = '/var/run/secrets/eks.amazonaws.com/serviceaccount';
    const { volumes, runner } = projectedToken('aws-iam-token', 'sts.amazonaws.com', folder);
    const env = [
      { name: 'AWS_ROLE_ARN', value: roleArn },
      { name: 'AWS_WEB_IDENTITY_TOKEN_FILE', value: `${folder}/token` },
    ];
    return new CloudIdentity('aws', { 'eks.amazonaws.com/role-arn': roleArn }, { volumes, runner: { ...runner, env } });
  }

  /** A Google service account, by its email address, through GKE's Workload Identity. */
  static gcp(email: string): CloudIdentity {
    checkValue('CloudIdentity.gcp()', 'the email address', email, ID);
    return new CloudIdentity('gcp', { 'iam.gke.io/gcp-service-account': email }, {});
  }

  /** A managed identity or application, by its client id, through Azure Workload Identity. */
  static azure(clientId: string): CloudIdentity {
    checkValue('CloudIdentity.azure()', 'the client id', clientId, ID);
    const labels = { 'azure.workload.identity/use': 'true' };
    return new CloudIdentity('azure', { 'azure.workload.identity/client-id': clientId }, { labels });
  }

  /** A projected token, for anything else that trusts the cluster's OIDC issuer. */
  static token(options: TokenOptions): CloudIdentity {
    checkProps('CloudIdentity.token()', options, { audience: required(ID), folder: optional(TEXT) });
    const { audience, folder = '/var/run/secrets/identity' } = options;
    return new CloudIdentity('token', undefined, projectedToken('identity-token', audience, folder));
  }

  private constructor(
    /** The method that made it. */
    readonly provider: 'aws' | 'gcp' | 'azure' | 'token',
    /** @internal */
    readonly accountAnnotations: Record<string, string> | undefined,
    /** @internal */
    readonly pod: Omit<PodPart, 'prop'>,
  ) {}
}

function projectedToken(name: string, audience: string, mountPath: string): Omit<PodPart, 'prop'> {
  return {
    volumes: [{ name, projected: { sources: [{ serviceAccountToken: { audience, path: 'token' } }] } }],
    runner: { volumeMounts: [{ name, mountPath, readOnly: true }] },
  };
}
