// A job's containers run outside the runner's, so a scale set's template has to share the work folder with them.
import { posix } from 'node:path';
import { RUNNER_HOME, START_SCRIPT } from '../../arc/names';
import type { Fault } from '../../manifest/field';
import { type Fleet, scaleSets, variable } from '../../arc/fleet';
import { commandLineOf, locate } from '../../arc/pod';
import { each, type Rule } from '../rule';
import { HOOKS, isFullyKnown, WITH_VOLUME } from './hooks';

const CLAIM_NAME = 'ACTIONS_RUNNER_CLAIM_NAME';

/** ARC makes the runner container's `workingDir` its work folder. */
const workingDirOf = ({ runner }: Fleet) => runner.declared?.get('workingDir').text;
const workFolderOf = (fleet: Fleet) => posix.resolve(RUNNER_HOME, workingDirOf(fleet) ?? '_work');

function* hiddenFromJobPods(fleet: Fleet): Iterable<Fault> {
  const { runner, pod } = fleet;
  const hooks = variable(runner, HOOKS)?.get('value');
  if (hooks?.text !== WITH_VOLUME || locate(runner, WITH_VOLUME)) return;
  const work = workFolderOf(fleet);
  const found = locate(runner, work);
  const volume = found && pod.get('volumes').named(found.volume);
  const modes = volume?.get('ephemeral', 'volumeClaimTemplate', 'spec', 'accessModes');
  // A controller that does not pass `workingDir` on leaves the work folder where it was.
  const warningOnly = !isFullyKnown(fleet) || workingDirOf(fleet) !== undefined;
  const unfit = modes?.texts.find(
    (one) => one === 'ReadWriteOncePod' || (one === 'ReadOnlyMany' && modes.texts.length === 1),
  );
  if (modes && unfit !== undefined) {
    yield modes.fault(
      `has ${unfit}, so the runner and a job pod cannot both write to the work volume.`,
      'Use ReadWriteOnce.',
      { warningOnly },
    );
  }
  const isEphemeral = volume?.get('ephemeral').isSet === true;
  const isShared = variable(runner, CLAIM_NAME)
    ? isEphemeral || volume?.get('persistentVolumeClaim').isSet
    : isEphemeral && found?.volume === 'work';
  if (isShared) return;
  yield (volume ?? hooks).fault(
    `${volume ? `holds ${work}, but is not an ephemeral volume named work` : `turns the hooks on, but no volume holds ${work}`}, and the hooks give each job pod the claim <pod>-work, so job pods stay Pending.`,
    `Mount an ephemeral volume named work there, name another claim in ${CLAIM_NAME}, or use the k8s-novolume hooks.`,
    { warningOnly },
  );
}

/** dockerd looks for the source of a bind mount in its own container. `docker build` needs none, so this only warns. */
function* hiddenFromDockerd(fleet: Fleet): Iterable<Fault> {
  const { runner, dockerd, pod } = fleet;
  // A runner that is started from elsewhere has its work folder elsewhere.
  if (!dockerd?.declared || !runner.declared || !commandLineOf(runner).join(' ').includes(START_SCRIPT)) return;
  const work = workFolderOf(fleet);
  const [ours, theirs] = [locate(runner, work), locate(dockerd, work)];
  if (ours && theirs) {
    // Two volumes of other kinds may name one folder of the node, or one claim.
    const mayBeOne = [ours, theirs].every(({ volume }) =>
      ['emptyDir', 'ephemeral'].every((source) => !pod.get('volumes').named(volume)?.get(source).isSet),
    );
    if (ours.volume === theirs.volume ? ours.onVolume === theirs.onVolume : mayBeOne) return;
  }
  const at = (ours && !theirs ? dockerd.declared : runner.declared).get('volumeMounts');
  yield at.warning(
    `does not share the work folder ${work} between the runner and dockerd, so container jobs and Docker actions see an empty workspace.`,
    `Mount one volume there in the containers runner and ${dockerd.name}.`,
  );
}

export const WORK_VOLUME_RULE: Rule = {
  id: 'work-volume-unshareable',
  severity: 'error',
  summary:
    "In Kubernetes mode, the work folder is not on a claim that a job pod can mount. A warning for another image than GitHub's, and for a Docker sidecar without that folder.",
  check: each(scaleSets, (fleet) => [...hiddenFromJobPods(fleet), ...hiddenFromDockerd(fleet)]),
};
