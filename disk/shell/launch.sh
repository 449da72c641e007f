#!/bin/sh
# Starts disk.cjs on the newest Node that the runner's image carries, and does the least that a job needs without one.
#
#   launch.sh prepare PLAN UID:GID [PARENT...]
#   launch.sh serve | job-started | job-completed | container-flags ...
scripts=${0%/*} pod=/warmfleet/pod disk=/warmfleet/disk

# save_hook STAGE SUFFIX VALUE_OF_THE_VARIABLE
save_hook() {
  sed -n "s/^ACTIONS_RUNNER_HOOK_JOB_$2=//p" /home/runner/.env /runnertmp/.env 2>/dev/null | tail -n 1 | tr -d '\r\n' >"$pod/job/file-$1"
  printf %s "$3" >"$pod/job/image-$1"
  [ ! -f "/etc/arc/hooks/$1.sh" ] || cat "/etc/arc/hooks/$1.sh" >"$pod/job/arc-$1.sh"
}

# The runner's container has our files in place of some of the image's. This container still sees those.
fill_pod_folder() {
  owner=$1
  shift
  rm -rf $pod/job && mkdir -p $pod/job $pod/scripts && cp "$scripts"/* $pod/scripts || return
  save_hook job-started STARTED "${ACTIONS_RUNNER_HOOK_JOB_STARTED:-}"
  save_hook job-completed COMPLETED "${ACTIONS_RUNNER_HOOK_JOB_COMPLETED:-}"
  # The runner lays this file over the pod's variables, so a hook that it names would displace ours.
  sed '/^ACTIONS_RUNNER_HOOK_JOB_/d' /home/runner/.env /runnertmp/.env >$pod/env 2>/dev/null
  chown "$owner" $pod/env
  [ -x /bin/bash ] || sed -i '1s,.*,#!/bin/sh,' $pod/scripts/*-wrapper.sh
  chmod 755 $pod/scripts/*-wrapper.sh
  # A job's pod cannot be made without its template, so there is one even if the job-started hook never writes ours.
  rm -rf $pod/job-pod && mkdir -p $pod/job-pod $pod/job-tools && echo '{}' >$pod/job-pod/template.json || return
  [ -z "${WARMFLEET_JOB_POD_TEMPLATE:-}" ] || ln -sf "$WARMFLEET_JOB_POD_TEMPLATE" $pod/job-pod/template.json
  chown "$owner" $pod/job-pod $pod/job-tools
  # The container runtime would create each folder above a mount as root's.
  for parent; do
    if [ ! -d "$pod$parent" ]; then
      mkdir -p "$pod$parent" || return
      [ ! -d "$parent" ] || cp -a "$parent/." "$pod$parent" || return
    fi
    chown "$owner" "$pod$parent" || return
  done
}

# With no serve-cache, nothing stops dockerd for a fork. The hook knows the runner's folder, which may have a Node after
# all. Without one, any pull request may be a fork's.
refuse_fork() {
  for node in "$1"/externals/node[2-9][0-9]/bin/node; do :; done
  [ ! -x "$node" ] || NODE_OPTIONS='' exec "$node" "$scripts/disk.cjs" job-started-unserved
  case ${GITHUB_EVENT_NAME:-} in pull_request | pull_request_review*) ;; *) return 0 ;; esac
  grep -q '"dockerd":"[^"]*","dockerForForks":false' /warmfleet/job/plan.json || return 0
  echo "warmfleet: dockerd cannot be stopped for a fork's job either, so no pull request may run."
  exit 42
}

if [ "$1" = prepare ]; then
  (shift 2 && fill_pod_folder "$@") || exit
  [ ! -d /warmfleet/externals ] || for entry in /home/runner/externals/*; do
    [ ! -e "$entry" ] || cp -a "$entry" /warmfleet/externals || exit
  done
fi

# ARC's legacy images have it in externalstmp until they start. No pattern reaches the disk, which jobs have written.
node=
for found in /opt/*/externals/node[2-9][0-9]/bin/node /home/*/externals/node[2-9][0-9]/bin/node \
  /runnertmp/externalstmp/node[2-9][0-9]/bin/node /*/externals/node[2-9][0-9]/bin/node; do
  [ ! -x "$found" ] || node=$found
done
# The pod's other containers follow prepare-cache, whose image an override may have changed.
if [ -n "$node" ] && [ ! -e /warmfleet/job/no-node ] && [ ! -e $pod/job/no-node ]; then
  # The program opens no connection, and loading certificates would double the time that Node takes to start.
  unset NODE_OPTIONS NODE_EXTRA_CA_CERTS
  # These flags keep serve-cache within the memory that it asks for. They make Node 20 start more slowly.
  [ "$1" != serve ] || UV_THREADPOOL_SIZE=8 exec "$node" --max-semi-space-size=1 --no-opt "$scripts/disk.cjs" serve
  exec "$node" "$scripts/disk.cjs" "$@"
fi

[ "$1" != container-flags ] || exit 0
[ "$1" = job-completed ] ||
  echo "warmfleet: the runner's image has no Node.js 20 or later in externals/, so this job is cold and keeps nothing."
case $1 in
  prepare)
    touch $pod/job/no-node
    printf %s "$2" >$pod/job/plan.json || exit
    # Without its record, whatever is in the live area is thrown away. The kubelet makes the missing folders like the top.
    for part in .warmfleet .warmfleet/live; do [ ! -L $disk/$part ] || rm $disk/$part || exit; done
    [ ! -e $disk/.warmfleet/live ] || mv $disk/.warmfleet/live "$(mktemp -u $disk/.trash-XXXXXX)" || exit
    rm -rf $disk/.trash-*
    [ "$(id -u)" != 0 ] || chmod 777 $disk
    echo 'warmfleet: disk {}' >/dev/termination-log
    ;;
  serve)
    trap exit TERM
    sleep 2147483647 &
    wait
    ;;
  *)
    echo 'warmfleet: job {"result":"unknown","warm":false,"why":"NoScope"}' >/dev/termination-log
    [ "$1" != job-started ] || refuse_fork "${2:-}"
    ;;
esac
