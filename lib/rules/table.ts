import { groupOf, PIPELINE_RUN } from '../api/kinds';
import { VALUES_RULES } from './values';
import { CREDENTIAL_RULES } from './arc/credentials';
import { DOCKER_RULES } from './arc/docker';
import { DOCKER_SOCKET_RULE } from './arc/docker-socket';
import { DRIFT_RULES } from './arc/drift';
import { HOOK_RULES } from './arc/hooks';
import { IGNORED_SETTING } from './arc/ignored-settings';
import { KUBERNETES_MODE_RULES } from './arc/kubernetes-mode';
import { LEGACY_RULES } from './arc/legacy';
import { LISTENER_RULES } from './arc/listener';
import { METRIC_RULES } from './arc/metrics';
import { NAME_RULES } from './arc/names';
import { SCALE_SET_RULES } from './arc/scale-set';
import { SCALE_SET_ACCESS_RULES } from './arc/scale-set-access';
import { SCALING_RULES } from './arc/scaling';
import { SCHEDULE_RULES } from './arc/schedules';
import { STATEFUL_SET_RULES } from './arc/stateful-sets';
import { VERSION_RULES } from './arc/versions';
import { WEBHOOK_RULES } from './arc/webhooks';
import { WORK_VOLUME_RULE } from './arc/work-volume';
import { unknownRule } from './ignoring';
import { BESIDE_RULES } from './namespace/beside';
import { POD_SECURITY_RULE } from './namespace/pod-security';
import { RESOURCE_POLICY_RULES } from './namespace/resources';
import { INIT_CONTAINER_RULE } from './pod/init-containers';
import { MOUNT_RULES } from './pod/mounts';
import { POD_RULES } from './pod/rules';
import { USER_RULES } from './pod/users';
import { WINDOWS_RULE } from './pod/windows';
import type { Rule } from './rule';
import { SCHEMA_RULES } from './schema/rules';
import { DISK_RULES } from './storage/disks';
import { POOL_RULES } from './storage/pools';
import { SHARING_RULES } from './storage/sharing';
import { SNAPSHOT_RULES } from './storage/snapshots';
import { VOLUME_RULES } from './storage/volumes';
import { CONTROL_RULES } from './tekton/controls';
import { GROUP_RULES } from './tekton/groups';
import { POLICIES, RUN_RULES } from './tekton/runs';
import { TRIGGERS } from './tekton/templates';
import { WORKSPACE_RULE } from './tekton/workspaces';

const BY_TOPIC = {
  'Fields and names': [...SCHEMA_RULES, ...NAME_RULES],
  Pods: [...POD_RULES, INIT_CONTAINER_RULE, ...USER_RULES, ...MOUNT_RULES, WINDOWS_RULE],
  Docker: [...DOCKER_RULES, DOCKER_SOCKET_RULE],
  'Objects beside a fleet': [...RESOURCE_POLICY_RULES, POD_SECURITY_RULE, ...BESIDE_RULES],
  'RunnerDeployment and RunnerSet': [...LEGACY_RULES, ...STATEFUL_SET_RULES, IGNORED_SETTING],
  'Kubernetes mode': [...KUBERNETES_MODE_RULES, ...HOOK_RULES],
  Autoscaling: [...SCALING_RULES, ...METRIC_RULES, ...WEBHOOK_RULES, ...SCHEDULE_RULES],
  'Scale sets': [...SCALE_SET_RULES, WORK_VOLUME_RULE, ...SCALE_SET_ACCESS_RULES, ...LISTENER_RULES],
  Versions: VERSION_RULES,
  Credentials: CREDENTIAL_RULES,
  Drift: DRIFT_RULES,
  Storage: [...VOLUME_RULES, ...SHARING_RULES, ...POOL_RULES, ...DISK_RULES],
  Snapshots: SNAPSHOT_RULES,
  Tekton: [...CONTROL_RULES, ...RUN_RULES, ...GROUP_RULES, WORKSPACE_RULE],
};

/** Every rule, under the heading that it has in the docs. */
export const TOPICS: Readonly<Record<string, readonly Rule[]>> = {
  ...BY_TOPIC,
  'Switching rules off': [unknownRule([...Object.values(BY_TOPIC).flat(), ...VALUES_RULES])],
};

export const RULES: readonly Rule[] = Object.values(TOPICS).flat();

/** The API groups whose objects the Tekton rules read. */
export const TEKTON_GROUPS = [PIPELINE_RUN.apiVersion, TRIGGERS, POLICIES].map(groupOf);
