// Checks of the cluster as a whole.
import { PROBE_LABEL } from '../../lib/api/labels';
import { coerce, lt } from 'semver';
import { fail, ok, skip, some, type Verdict, warn } from './result';
import { KINDS, type Survey } from './survey';

/** Nothing is said of a check that does not apply. */
export type Check<Subject = void> = (survey: Survey, subject: Subject) => Promise<Verdict | undefined>;

const CRD = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };

const POLICY = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingAdmissionPolicy' };

/** What brings each API group. */
const INSTALLED_BY: Readonly<Record<string, string>> = {
  'actions.github.com': "ARC's chart gha-runner-scale-set-controller",
  'actions.summerwind.dev': "ARC's chart actions-runner-controller",
  'admissionregistration.k8s.io': 'a newer Kubernetes',
  'argoproj.io': 'Argo CD',
  'monitoring.coreos.com': 'the Prometheus Operator',
  'snapshot.storage.k8s.io': 'the CSI snapshot CRDs with their controller',
  'tekton.dev': 'Tekton Pipelines',
  'warmfleet.dev': "the WarmfleetController's manifests",
};

export const CLUSTER_CHECKS: Readonly<Record<string, Check>> = {
  async version({ kubectl, given }) {
    const text = (await kubectl.get('/version'))?.get('gitVersion').text;
    const version = coerce(text);
    if (!version) return skip("The API server does not tell Kubernetes' version.");
    const oldest = given?.ofKind(POLICY).length ? '1.30' : '1.29';
    return lt(version, `${oldest}.0`)
      ? fail(`Kubernetes ${text} is too old. warmfleet needs 1.30, or 1.29 with admissionPolicies: false.`)
      : ok(`Kubernetes is ${text}.`);
  },

  async kinds(survey) {
    const { given } = survey;
    if (!given) return undefined;
    const brought = given.ofKind(CRD).map(({ spec }) => `${spec.get('names', 'kind').text}.${spec.get('group').text}`);
    const needed = given.all.filter(({ kind, group }) => !brought.includes(`${kind}.${group}`));
    const served = await Promise.all(needed.map((object) => survey.serves(object)));
    const missing = needed.filter((_, index) => !served[index]);
    if (missing.length === 0) return ok('The cluster serves every kind in the manifests.');
    const remedies = missing.map(({ group }) => INSTALLED_BY[group] ?? `the CRDs of ${group}`);
    const kinds = some(missing.map(({ kind }) => kind));
    return fail(`The cluster serves no ${kinds}, so the manifests cannot be applied. Install ${some(remedies)}.`);
  },

  async controller(survey) {
    const controller = await survey.controller();
    if (!controller) {
      if ((await survey.pools()).length === 0) return undefined;
      return fail("warmfleet's controller is not installed, so no disk is reused. Apply a WarmfleetController.");
    }
    const { name, namespace, spec } = controller;
    if (spec.get('template', 'spec', 'securityContext', 'runAsUser').isSet && (await survey.isOpenShift()))
      return fail("OpenShift refuses the uid of warmfleet's controller. Set openShift: true on it.");
    const live = (await survey.live(KINDS.deployment)).find(({ title }) => title === controller.title);
    if (!live) return ok("The manifests install warmfleet's controller.");
    return live.get('status', 'availableReplicas').number
      ? ok("warmfleet's controller is running.")
      : fail(
          `warmfleet's controller has no ready pod, so no disk is reused. See why: kubectl -n ${namespace} describe deployment ${name}`,
        );
  },

  /** cluster-autoscaler can only grow a group, and the cloud chooses the zone. */
  async 'node-groups'(survey) {
    const deployments = await survey.live(KINDS.deployment);
    const containers = deployments.flatMap(({ spec }) => spec.get('template', 'spec', 'containers').items);
    if (!containers.some((each) => each.get('image').text?.includes('/cluster-autoscaler'))) return undefined;
    const zones = new Map<string, Set<string | undefined>>();
    for (const { metadata } of await survey.live(KINDS.node)) {
      const labels = metadata.get('labels').textMap;
      const group = labels['eks.amazonaws.com/nodegroup'] ?? labels['kubernetes.azure.com/agentpool'];
      if (group) zones.set(group, new Set(zones.get(group)).add(labels['topology.kubernetes.io/zone']));
    }
    if (zones.size === 0) return skip("No node has a label that names its group, so the groups' zones are unknown.");
    const wide = [...zones].filter(([, each]) => each.size > 1).map(([group]) => group);
    return wide.length > 0
      ? warn(
          `The node groups ${some(wide)} span zones, so cluster-autoscaler may add a node that cannot reach a job's disk. Give runners one group for each zone.`,
        )
      : ok("Each of cluster-autoscaler's node groups is in one zone.");
  },

  async leftovers(survey) {
    const left = (await survey.live(KINDS.storageClass)).some((each) => each.metadata.get('labels', PROBE_LABEL).isSet);
    return left
      ? warn(
          `A probe is running, or was killed and left a disk. Remove it: kubectl delete storageclass -l ${PROBE_LABEL}`,
        )
      : undefined;
  },
};
