import { type Cases, field, varying } from '../findings';
import {
  account,
  deployment,
  managedScaleSet,
  managerBinding,
  managerRole,
  POD,
  PROTECTED,
  RUNNER,
  scaleSet,
  secret,
} from '../objects';
import { INSTALL_CASES, WRONG_ACCOUNT_CASE } from './versions';

const VERSION = 'metadata.labels.app\\.kubernetes\\.io/version';
const NAMES_ROLE = { 'metadata.annotations.actions\\.github\\.com/cleanup-manager-role-name': 'build-gha-rs-manager' };
const WAVE = 'metadata.annotations.argocd\\.argoproj\\.io/sync-wave';
const TLS = { certificateFrom: { configMapKeyRef: { name: 'ca', key: 'ca.crt' } } };
const READS_CONFIG_MAPS = { 'rules.2': { apiGroups: [''], resources: ['configmaps'], verbs: ['get'] } };
const APP = { github_app_id: '1', github_app_installation_id: '2', github_app_private_key: 'key' };
const VAULT = {
  type: 'azure_key_vault',
  azureKeyVault: { certificatePath: '/c', clientId: 'c', tenantId: 't', url: 'u' },
};

const own = (path, changes = {}) => field(managedScaleSet, path, changes);
const url = (bad, good, says?) => own('spec.githubConfigUrl')(bad && `https://${bad}`, `https://${good}`, says);
const twins = (changes) => [
  ...managedScaleSet(),
  scaleSet({ 'metadata.name': 'test', 'spec.runnerScaleSetName': 'Build', ...changes }),
];
const guarded = (changes, ofRole = {}) => [
  scaleSet({ ...NAMES_ROLE, ...changes }),
  managerRole({ ...PROTECTED, ...ofRole }),
  managerBinding(),
];
const signingIn = (changes) => [...managedScaleSet(), secret(changes)];
const base64 = (text) => Buffer.from(text).toString('base64');

export const SCALE_SET_CASES: Cases = {
  'scale-set-version': [
    ...INSTALL_CASES,
    own(VERSION)(undefined, '0.14.2'),
    own(VERSION)('0.13.1', '0.14.0'),
    own(VERSION)('v0.14.2', '0.14.2-rc.1'),
    own(VERSION)('0.141.2', '0.14'),
    own(VERSION, { 'metadata.uid': 'a' })('0.13.1', '0.14.1', undefined, 'warning'),
  ],
  'scale-set-url': [
    url(undefined, 'github.com/acme/'),
    url('github.com', 'github.example.com/acme'),
    url('github.com/acme/api.git', 'github.com/acme/api.github.io', /Remove the .git/),
    url('github.com/orgs/acme', 'github.com/enterprises/acme'),
    url('github.com/acme/api/settings', 'github.com/acme/api'),
    own('spec.githubConfigUrl')('github.com/acme', 'http://github.example.com:8080/acme'),
  ],
  'scale-set-registered-twice': [
    field(twins, 'spec.runnerScaleSetName')('build', undefined),
    field(twins, 'spec.runnerGroup')('Default', 'testers'),
    field(twins, 'spec.githubConfigUrl')('https://github.com/ACME/', 'https://github.example.com/acme'),
  ],
  'scale-set-runner-container': [
    own(`${RUNNER}.name`)('main', 'runner'),
    own(`${RUNNER}.command`)(undefined, ['run.sh']),
    own(`${RUNNER}.args`, { [`${RUNNER}.command`]: undefined, [`${RUNNER}.image`]: 'example.com/runner' })(
      [],
      ['run.sh'],
      undefined,
      'warning',
    ),
  ],
  'scale-set-restart-policy': [
    own(`${POD}.restartPolicy`)('Always', 'Never'),
    own(`${POD}.restartPolicy`)(undefined, 'Never'),
    own(`${POD}.restartPolicy`)('OnFailure', 'Never'),
  ],
  'scale-set-block-incomplete': [
    own('spec.listenerTemplate.spec', { 'spec.listenerTemplate.metadata.labels': { a: 'b' } })(undefined, {
      containers: [],
    }),
    own('spec.vaultConfig')({ type: VAULT.type }, VAULT),
    own('spec.proxy.http')({}, { url: 'http://proxy:3128' }),
    varying((tls) => [scaleSet({ 'spec.githubServerTLS': tls }), managerRole(READS_CONFIG_MAPS), managerBinding()])(
      {},
      TLS,
    ),
  ],
  'scale-set-metadata-without-annotations': [
    own('spec.listenerRoleMetadata.annotations', { 'spec.listenerRoleMetadata.labels': { a: 'b' } })(undefined, {
      a: 'b',
    }),
  ],
  'manager-role-missing': [
    WRONG_ACCOUNT_CASE,
    varying((access) => [scaleSet(), ...access])([], [managerRole(), managerBinding()], undefined, 'warning'),
    varying((name) => [scaleSet(), managerRole(), managerBinding({ 'roleRef.name': name })])(
      'other',
      'build-gha-rs-manager',
      undefined,
      'warning',
    ),
    varying((verbs) => [scaleSet(), managerRole({ 'rules.1.verbs': verbs }), managerBinding()])(
      ['get', 'delete'],
      ['get', 'delete', 'create'],
      /create roles or create rolebindings/,
    ),
    varying((changes) => [scaleSet({ 'spec.githubServerTLS': TLS }), managerRole(changes), managerBinding()])(
      {},
      READS_CONFIG_MAPS,
      /get configmaps/,
    ),
    varying((kind) => [
      scaleSet(),
      managerRole({ kind: 'ClusterRole' }),
      managerBinding({ kind, 'metadata.namespace': 'cd', 'roleRef.kind': 'ClusterRole' }),
    ])('RoleBinding', 'ClusterRoleBinding', undefined, 'warning'),
  ],
  'finalizer-never-removed': [
    field(guarded, Object.keys(NAMES_ROLE)[0])(undefined, 'build-gha-rs-manager'),
    varying((changes) => [...guarded({}), account(changes)])(PROTECTED, {}, /no-permission-service-account-name/),
    varying((changes) => [...guarded({}), account({ ...changes, 'metadata.name': 'test-gha-rs-no-permission' })])(
      PROTECTED,
      {},
      undefined,
      'warning',
    ),
  ],
  'protected-object-shared': [
    varying((changes) => [...guarded({}), scaleSet({ ...changes, 'metadata.name': 'test' })])(NAMES_ROLE, {}),
  ],
  'protected-object-deleted-first': [field(guarded, WAVE)('-1', '0')],
  'scale-set-credentials-missing': [own('spec.githubConfigSecret')(undefined, 'github')],
  'secret-keys': [
    ...['github_app_id', 'github_app_installation_id'].map((id) =>
      field(signingIn, `stringData.${id}`, { stringData: APP })('8.7654321e+07', '87654321', /exponent/),
    ),
    field(signingIn, 'stringData')({ token: 'x' }, { github_token: 'x' }),
    field(signingIn, 'stringData')({ ...APP, github_app_private_key: '' }, {}, /lacks github_app_private_key/),
    varying((fleet) => [fleet, secret({ stringData: { ...APP, github_token: 'x' } })].flat())(
      managedScaleSet(),
      deployment({ [`${POD}.githubAPICredentialsFrom.secretRef.name`]: 'github' }),
    ),
    field(signingIn, 'data.github_app_installation_id', { stringData: { ...APP, github_app_installation_id: '' } })(
      base64('2\n'),
      base64('2'),
      /newline/,
    ),
    field(signingIn, 'stringData.github_app_installation_id', { stringData: APP })(
      2,
      'ENC[AES256_GCM,data:x]',
      /in quotes/,
    ),
    varying((key) => [
      ...managedScaleSet({ 'spec.proxy.http': { url: 'http://proxy', credentialSecretRef: 'proxy' } }),
      secret({ 'metadata.name': 'proxy', stringData: { [key]: 'a', password: 'b' } }),
    ])('user', 'username'),
  ],
  'reference-in-other-namespace': [
    field(signingIn, 'metadata.namespace')('arc-systems', 'ci'),
    varying((where) => [
      deployment({ [`${POD}.serviceAccountName`]: 'runner' }),
      account({ 'metadata.namespace': where }),
    ])('cd', undefined),
  ],
};
