// Checks of each fleet of runners.
import { controllersOfObject } from '../../lib/arc/controller';
import type { Fleet } from '../../lib/arc/fleet';
import { VERSION_LABEL } from '../../lib/arc/names';
import { keeps } from '../../lib/arc/version';
import { isMap } from '../../lib/manifest/field';
import { SECRET, SERVICE_ACCOUNT } from '../../lib/manifest/kinds';
import { ManifestObject } from '../../lib/manifest/object';
import { credentialFaults, credentialsOf, isFilled } from '../../lib/rules/arc/credentials';
import { failedWith, KubectlError } from '../kubectl';
import type { Check } from './cluster-checks';
import { fail, ok, skip, some, type Verdict, warn } from './result';
import { Denied, KINDS, pathOf } from './survey';

const NO_NAMESPACE = skip('Its manifest names no namespace. Give --namespace.');

/** Has kubectl print only the names of the keys that hold something, so that no value reaches this process. */
const FILLED_KEYS = '--output=go-template={{range $key, $value := .data}}{{if $value}}{{$key}} {{end}}{{end}}';

function judgeSecret(secret: ManifestObject, fleet: Fleet): Verdict {
  const [fault] = credentialFaults(secret, fleet);
  if (!fault) return ok(`Its Secret ${secret.name} has the keys that ARC reads.`);
  const place = fault.at === secret ? 'Its' : `The key ${fault.at.key} of its`;
  return fail(`${place} Secret ${secret.name} ${fault.problem} ${fault.remedy}`);
}

export const FLEET_CHECKS: Readonly<Record<string, Check<Fleet>>> = {
  async arc(survey, { isScaleSet, object }) {
    if (!isScaleSet) return undefined;
    const [found] = (await survey.live(KINDS.deployment)).flatMap((deployment) =>
      controllersOfObject(deployment)
        .filter(({ watches = object.namespace }) => watches === object.namespace)
        .map(({ version }) => ({ deployment, version })),
    );
    if (!found) {
      return warn(
        "No Deployment of ARC's image gha-runner-scale-set-controller watches its namespace. Without one it gets no runner: install that chart.",
      );
    }
    const { deployment, version } = found;
    const own = object.metadata.get('labels', VERSION_LABEL).text;
    if (!deployment.get('status', 'availableReplicas').number)
      return fail(`ARC's ${deployment.title} has no ready pod, so no runner starts. See its events and its log.`);
    if (!version) return skip(`The image of ARC's ${deployment.title} does not show its version.`);
    return keeps(version, own)
      ? ok(`ARC ${version} is running.`)
      : fail(
          `It is written for ARC ${own}, and the cluster's ARC ${version} deletes such a scale set. Give its ArcController or chart the version ${version}.`,
        );
  },

  async credentials({ kubectl, given }, fleet) {
    const { object } = fleet;
    const { namespace } = object;
    const name = credentialsOf(fleet)?.text;
    if (name === undefined) return undefined;
    const own = given?.find(SECRET, name, object);
    if (own && isFilled(own) && own.unseen.length === 0) return judgeSecret(own, fleet);
    if (namespace === undefined) return NO_NAMESPACE;
    try {
      const keys = await kubectl.run(['get', 'secret', `--namespace=${namespace}`, FILLED_KEYS, '--', name]);
      const stringData = Object.fromEntries(keys.split(' ').map((key) => [key, 'unread']));
      return judgeSecret(new ManifestObject({ ...SECRET, metadata: { name }, stringData }), fleet);
    } catch (error) {
      if (failedWith(error, 'Forbidden')) throw new Denied(`get secrets in namespace ${namespace}`);
      if (!failedWith(error, 'NotFound')) throw error;
      if (own)
        return warn(
          `The manifests do not show the keys of its Secret ${name}. See that something fills them in, or no runner can register.`,
        );
      // Something in the manifests may make it, as an ExternalSecret does.
      return (object.isLive ? fail : warn)(`Its Secret ${name} does not exist, so no runner can register. Create it.`);
    }
  },

  /** Pod Security, quotas and policies all answer a dry run. Only a scale set's template is a whole pod. */
  async admission({ kubectl, given }, { isScaleSet, object, pod }) {
    const { namespace } = object;
    if (!isScaleSet || !isMap(pod.value)) return undefined;
    if (namespace === undefined) return NO_NAMESPACE;
    if (!(await kubectl.may('create', 'pods', namespace)))
      throw new Denied(`create pods in namespace ${namespace}, even in a dry run`);
    const template = object.spec.get('template', 'metadata');
    const [labels, annotations] = [template.get('labels').textMap, template.get('annotations').textMap];
    const accountComes = given?.find(SERVICE_ACCOUNT, pod.get('serviceAccountName').text, object);
    const spec = { ...pod.value, ...(accountComes && { serviceAccountName: undefined }) };
    const metadata = { generateName: `${object.name}-runner-`, labels, annotations };
    try {
      await kubectl.create(`${pathOf(KINDS.pod, namespace)}?dryRun=All`, { metadata, spec });
      return ok('The cluster admits its pod, in a dry run.');
    } catch (error) {
      if (!(error instanceof KubectlError)) throw error;
      if (given && /not found|no PriorityClass/.test(error.message))
        return skip(`Its pod can be tried once the manifests are applied: ${error.message}`);
      return error.message.includes('exceeded quota')
        ? warn(`No further runner fits now. Raise the ResourceQuota: ${error.message}`)
        : fail(`The cluster refuses its pod. Change the fleet, or exempt its namespace: ${error.message}`);
    }
  },

  async eviction(survey, { object }) {
    const nodePools = await survey.live(KINDS.nodePool);
    if (nodePools.length === 0) return undefined;
    const packing = nodePools.filter(({ spec }) => {
      const { consolidationPolicy, consolidateAfter } = spec.get('disruption').textMap;
      return consolidationPolicy !== 'WhenEmpty' && consolidateAfter !== 'Never';
    });
    const isHeld = object.spec.get('template', 'metadata', 'annotations', 'karpenter.sh/do-not-disrupt').isSet;
    return isHeld || packing.length === 0
      ? ok('Karpenter will not evict its jobs to pack nodes.')
      : warn(
          `Karpenter evicts running jobs to pack the nodes of ${some(packing.map(({ name }) => name))}. Set preventEviction: true, or consolidationPolicy: WhenEmpty on the runners' NodePool.`,
        );
  },
};
