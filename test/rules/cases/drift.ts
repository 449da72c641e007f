import { type Cases, field, varying } from '../findings';
import {
  autoscaler,
  CLAIM_TEMPLATES,
  deployment,
  managedScaleSet,
  ON_WEBHOOK,
  POD,
  RUNNER,
  runnerSet,
  storageClass,
} from '../objects';

const OPTIONS = 'metadata.annotations.argocd\\.argoproj\\.io/sync-options';
const INSTANCE = { 'app.kubernetes.io/instance': 'ci' };
const target = (changes) => [deployment(changes), autoscaler()];
const scaled = (changes) => [deployment(), autoscaler(changes)];

const SYNCED = { 'metadata.annotations': { 'argocd.argoproj.io/sync-wave': '1' } };

export const DRIFT_CASES: Cases = {
  'replicas-with-autoscaler': [
    ...[2, 0, null].map((bad) => field(target, 'spec.replicas')(bad, undefined)),
    field(target, 'metadata.creationTimestamp', { 'spec.replicas': 7 })(null, '2026-03-02T08:00:00Z'),
    field(target, 'status', { 'spec.replicas': 7 })({}, { replicas: 7 }),
  ],
  'field-owned-by-arc': [
    field(target, 'spec.effectiveTime')('2026-03-02T08:00:00Z', null),
    field(scaled, 'metadata.uid', { 'spec.capacityReservations': [] })(undefined, 'a'),
  ],
  'argo-replace': [
    field(target, OPTIONS)('Prune=false, Replace=true', 'Replace=false'),
    varying((others) => [deployment({ [OPTIONS]: 'Replace=true' }), ...others])([autoscaler()], []),
    varying((changes) => scaled({ ...changes, [OPTIONS]: 'Replace=true' }))(ON_WEBHOOK, {}),
    field(managedScaleSet, OPTIONS)('Replace=true', 'ServerSideApply=true', undefined, 'warning'),
  ],
  'tracking-label-copied': [
    varying((key) => managedScaleSet({ [`metadata.labels.app\\.kubernetes\\.io/${key}`]: 'ci' }))('instance', 'name'),
    varying((claims) => [
      runnerSet({ ...claims, 'spec.selector.matchLabels': INSTANCE, 'spec.template.metadata.labels': INSTANCE }),
      storageClass(),
    ])(CLAIM_TEMPLATES, {}),
  ],
  'commit-in-label': [
    varying((where) => managedScaleSet({ [`metadata.${where}.commit`]: '3f'.repeat(20) }))('labels', 'annotations'),
  ],
  'quantity-rewritten': [
    field(deployment, `${POD}.resources.limits.memory`, SYNCED)('1024Mi', '1Gi', /Write "1Gi"/),
    varying((tool) => deployment({ ...tool, [`${POD}.resources.requests.cpu`]: '0.5' }))(SYNCED, {}),
    varying((make) =>
      make({ ...SYNCED, [`${POD}.containers`]: [{ name: 'runner' }], [`${RUNNER}.resources.requests.cpu`]: '0.5' }),
    )(deployment, runnerSet),
  ],
};
