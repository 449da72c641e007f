#!/bin/sh
# What warmfleet does around a job, in the runner's container. The controller reads the termination message.
#
#   record-job.sh started
#   record-job.sh completed RUNNER_FOLDER STATUS_OF_THE_OTHER_HOOKS
state=/warmfleet/state
# shellcheck source-path=SCRIPTDIR source=docker.sh
. /warmfleet/scripts/docker.sh

report() { printf 'warmfleet: %s' "$1" >/dev/termination-log; }

# dockerd.sh may still be checking the store, or removing what an earlier job left.
wait_for_docker() {
  tries=1200
  while [ -e $state/docker-starting ] && [ $((tries -= 1)) -gt 0 ]; do sleep 0.1; done
}

use_kept_docker() { socket=$(cat $state/docker-ready 2>/dev/null) && ask_docker && is_this_pods_docker; }

# BusyBox's date does not read RFC 3339.
describe_clone() {
  taken=$(cat $state/cloned-from)
  [ -n "$taken" ] || return 0
  taken=$(date -u -d "$(echo "${taken%%[.Z]*}" | tr T ' ')" +%s) || return 0
  minutes=$((($(date +%s) - taken) / 60))
  if [ $minutes -lt 120 ]; then age="$((minutes > 0 ? minutes : 0)) min"; else age="$((minutes / 60)) h"; fi
  echo ", cloned from a snapshot that is $age old"
}

started() {
  report started
  wait_for_docker
  jobs=$(($(cat $state/jobs) + 1))
  echo $jobs >$state/jobs
  # prepare.sh empties a disk on which it finds this mark, so the mark must be on the disk before the job's files.
  touch $state/unsynced
  sync $state/unsynced $state

  warmth=cold
  [ "$(cat $state/found)" != warm ] || warmth=warm
  sizes=$(cat $state/sizes)
  if use_kept_docker; then sizes="${sizes:+$sizes, }docker $images images"; fi
  dropped=$(cat $state/dropped)
  echo "warmfleet: $warmth cache disk, job $jobs on it$(describe_clone)${sizes:+: $sizes}${dropped:+ (dropped $dropped)}"
}

# No variable holds the job's result. The worker logs it after each step, where an empty one means no failure so far,
# and logs that of background steps apart. If the log says neither, the job did not pass.
has_passed() {
  sed -n -e "s/^\[[^]]* INFO StepsRunner\] Current state: job state = '\(.*\)'.*/result \1/p" \
    -e "s/^\[[^]]* INFO BackgroundStepCoordinator\] Background steps reported result 'Failed'.*/result Failed/p" \
    "$1"/_diag/Worker_*.log 2>/dev/null | tail -n 1 | grep -Eqx 'result (Succeeded|SucceededWithIssues)?'
}

completed() {
  if use_kept_docker; then remove_docker_leftovers; fi
  if timeout 300 sync -f $state; then
    rm -f $state/unsynced
    sync $state
  fi
  if [ "$2" = 0 ] && [ ! -e $state/unsynced ] && has_passed "$1"; then report passed; else report failed; fi
}

"$@"
