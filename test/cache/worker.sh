#!/bin/sh
# Stands in for the runner's worker in a BusyBox image: it runs the hooks around one step. Its arguments are a script that
# exports the job's event, and the step.
export RUNNER_TEMP=/dev/shm GITHUB_PATH=/dev/shm/path
root=${0%/bin/*} state=''
eval "$1"
run() {
  sh -e "$@" || state=Failed
  echo "[2030-01-01 00:00:00Z INFO StepsRunner] Current state: job state = '$state'" >>"$root/_diag/Worker_1.log"
}
# The runner lays this file over its variables, and ARC's legacy images have it here.
[ ! -f /runnertmp/.env ] || while read -r setting; do export "${setting?}"; done </runnertmp/.env
run "$ACTIONS_RUNNER_HOOK_JOB_STARTED"
[ ! -f $GITHUB_PATH ] || PATH=$(cat $GITHUB_PATH):$PATH
[ -n "$state" ] || run -c "$2"
run "$ACTIONS_RUNNER_HOOK_JOB_COMPLETED"
[ -z "$state" ]
