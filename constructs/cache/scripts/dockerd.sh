#!/bin/sh
# Sees that dockerd has a store that works, and that holds no container, network or volume of an earlier job.
#
#   dockerd.sh run STORE [COMMAND...]   Runs dockerd, as a sidecar's command.
#   dockerd.sh watch STORE              Waits for a dockerd that the runner starts, as its postStart hook.
mode=$1 store=$2
shift 2
state=/warmfleet/state
# shellcheck source-path=SCRIPTDIR source=docker.sh
. /warmfleet/scripts/docker.sh

socket=unix:///var/run/docker.sock
for argument in "${DOCKER_HOST:-}" "$@"; do
  case $argument in unix://* | --host=unix://* | -H*unix://*) socket=unix://${argument#*unix://} ;; esac
done

say() { echo "warmfleet: $*"; }

# answers_while COMMAND...
answers_while() {
  deadline=$(($(date +%s) + 90))
  until seconds=10 docker_at version >/dev/null 2>&1; do
    "$@" && [ "$(date +%s)" -lt $deadline ] || return 1
    sleep 0.1
  done
}

# dockerd answers on some damaged stores, and then fails every run and build. Importing an empty image writes to the
# same databases, and takes no longer on a large store.
is_store_sound() {
  # A sidecar that restarts during a job has been checked.
  [ ! -e $state/docker-ready ] || return 0
  answer=$(head -c 1024 /dev/zero | docker_at import - warmfleet-check 2>&1)
  checked=$?
  docker_at rmi warmfleet-check >/dev/null 2>&1
  # An authorization plugin may forbid the import, which says nothing of the store.
  case $checked:$answer in 0:* | *'authorization denied'*) return 0 ;; esac
  say "dockerd cannot write to its store: $answer"
  return 1
}

# A sidecar that restarts during a job must leave that job's containers alone.
get_ready() {
  ask_docker
  [ "$docker_root" = "$store" ] ||
    say "dockerd keeps its images in $docker_root and not in $store, so the next job will not have them"
  if [ ! -e $state/docker-ready ] && is_this_pods_docker; then remove_docker_leftovers; fi
  echo "$socket" >$state/docker-ready
  rm -f $state/docker-starting
}

## In the runner's container

# ARC's entry point takes a moment to start dockerd, and gives up on it after 30 s.
is_dockerd_there() { [ "$(date +%s)" -lt $((since + 20)) ] || grep -qsx dockerd /proc/[0-9]*/comm; }

# An old dockerd has no --validate, and the runner's user may be unable to read the file. Neither shows a mistake.
is_misconfigured() {
  answer=$(dockerd --validate 2>&1) && return 1
  case $answer in *'permission denied'*) return 1 ;; *'unable to configure'*) return 0 ;; esac
  return 1
}

# A hook that fails ends the pod, and prepare.sh then drops a store that is marked as damaged.
watch() {
  since=$(date +%s)
  if answers_while is_dockerd_there && is_store_sound; then
    get_ready
  elif is_misconfigured; then
    say "dockerd refuses its configuration, so its store is kept: $answer"
    exit 1
  else
    touch $state/docker-damaged
    exit 1
  fi
}

## In a sidecar

start() {
  # /var/run outlives a killed container, and dockerd does not start if another process has the pid that it finds there.
  rm -rf /var/run/docker.pid /var/run/docker/containerd
  if command -v dockerd-entrypoint.sh >/dev/null; then set -- dockerd-entrypoint.sh "$@"; fi
  TINI_SUBREAPER=1 "${@:-dockerd}" &
  pid=$!
  answers_while kill -0 $pid 2>/dev/null && is_store_sound && return
  stop
  return 1
}

stop() {
  kill "$pid" 2>/dev/null
  wait "$pid"
  status=$?
}

move_all() { find "$1" -mindepth 1 -maxdepth 1 ! -name "${aside##*/}" -exec mv {} "$2" \; ; }

remove_all() { find "$store" -mindepth 1 -maxdepth 1 ! -name "${aside##*/}" -exec rm -rf {} +; }

# Only a start on an empty store tells a damaged store from a mistake in dockerd's flags.
run() {
  aside=$store/warmfleet-aside
  trap 'stop; exit $status' INT TERM
  rm -rf "$aside"
  if ! start "$@"; then
    # If the pod is stopped while the store is in two places, prepare.sh drops it.
    touch $state/docker-damaged
    mkdir "$aside" && move_all "$store" "$aside"
    if start "$@"; then
      say 'dropping docker from the cache disk: dockerd cannot use it, and starts without it'
      rm -rf "$aside" $state/docker-damaged
    else
      remove_all && move_all "$aside" "$store" && rmdir "$aside" && rm $state/docker-damaged
      say 'dockerd does not start on an empty store either, so its store is kept'
      exit $((status > 0 ? status : 1))
    fi
  fi
  get_ready
  wait "$pid"
}

if command -v docker >/dev/null; then
  touch $state/docker-starting
  trap 'rm -f $state/docker-starting' EXIT
  "$mode" "$@"
elif [ "$mode" = run ]; then
  say "this image has no docker client, so dockerd's store is not checked"
  exec "$(command -v dockerd-entrypoint.sh || echo env)" "${@:-dockerd}"
fi
