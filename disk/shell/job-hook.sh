#!/bin/sh
# The runner's job-started and job-completed hooks, by the name that this file is mounted under. It launches warmfleet's
# part, and runs the hooks that it stands in front of, which must run even where there is no Node.
stage=$(basename "$0" .sh)
job=/warmfleet/job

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

run_other_hooks() {
  case $stage in
    job-started) own=${WARMFLEET_HOOK_JOB_STARTED:-} ;;
    job-completed) own=${WARMFLEET_HOOK_JOB_COMPLETED:-} ;;
  esac
  # In the runner's own order: its .env file, the pod's variable, the image's.
  if [ -s "$job/file-$stage" ]; then own=$(cat "$job/file-$stage"); fi
  own=${own:-$(cat "$job/image-$stage")}
  # ARC's legacy images point the runner at /etc/arc/hooks whatever the pod says, so this file is mounted there too.
  if [ "$0" = "/etc/arc/hooks/$stage.sh" ]; then
    for hook in "/warmfleet/own$0" "$job/arc-$stage.sh"; do
      [ -f "$hook" ] || continue
      run_hook "$hook" || return
      break
    done
  fi
  [ "$own" = "$0" ] || run_hook "$own"
}

# A hook of the user's may call this one in turn.
[ -z "${WARMFLEET_IN_HOOK:-}" ] || exit 0
export WARMFLEET_IN_HOOK=yes

root=$(runner_root 2>/dev/null) || true
status=0
# No error of ours fails the job, except 42: that the job could find another job's files, or half a folder. A program
# that was killed could not rule that out.
if [ "$stage" = job-started ]; then
  sh /warmfleet/scripts/launch.sh job-started "$root" || case $? in 42 | 129 | 1[3-9]?) exit 1 ;; esac
fi
run_other_hooks || status=$?
if [ "$stage" = job-completed ]; then sh /warmfleet/scripts/launch.sh job-completed "$root" $status || true; fi
exit $status
