#!/bin/sh
# The runner's job-started and job-completed hooks, by the name that this file is mounted under. It does warmfleet's part,
# which cannot fail the job, and runs the hooks that it stands in front of, which can.
stage=$(basename "$0" .sh)
state=/warmfleet/state

# The folder of the runner whose worker has started this hook.
runner_root() {
  pid=$PPID
  while [ "${pid:-0}" -gt 0 ]; do
    worker=$(tr '\0' '\n' <"/proc/$pid/cmdline" | grep '/Runner\.Worker$') && echo "${worker%/*/*}" && return
    pid=$(sed -n 's/^PPid:[[:space:]]*//p' "/proc/$pid/status")
  done
}

# As the runner would run it.
run_hook() {
  case $1 in
    '') ;;
    *.sh) "$(command -v bash || echo sh)" -e "$1" ;;
    *.js)
      for node in "$root"/externals/node[0-9][0-9]/bin/node; do :; done
      "$node" "$1"
      ;;
    *.ps1) HOOK=$1 pwsh -command ". \$env:HOOK" ;;
    *) echo "$1 is no hook, as its name does not end in .sh, .js or .ps1" && return 1 ;;
  esac
}

# ARC's legacy images point the runner at /etc/arc/hooks whatever the pod says, so this file is mounted there too.
run_other_hooks() {
  case $stage in
    job-started) own=${WARMFLEET_HOOK_JOB_STARTED:-} ;;
    job-completed) own=${WARMFLEET_HOOK_JOB_COMPLETED:-} ;;
  esac
  own=${own:-$(cat "$state/image-$stage" 2>/dev/null)}
  if [ "$0" = "/etc/arc/hooks/$stage.sh" ] && [ -f "$state/arc-$stage.sh" ]; then
    run_hook "$state/arc-$stage.sh" || return
  fi
  [ -n "$nested" ] || [ "$own" = "$0" ] || run_hook "$own"
}

# A hook of the user's may call this one in turn.
nested=${WARMFLEET_IN_HOOK:-}
export WARMFLEET_IN_HOOK=yes
record() { [ -n "$nested" ] || sh /warmfleet/scripts/record-job.sh "$@" || true; }

root=$(runner_root 2>/dev/null) || true
status=0
[ "$stage" != job-started ] || record started
run_other_hooks || status=$?
[ "$stage" != job-completed ] || record completed "$root" $status
exit $status
