#!/bin/sh
# Readies a cache disk on which the last job may have left anything. It needs find, and coreutils or BusyBox.
#
#   prepare.sh DISK PERCENT [ACTION SUBJECT UID GID]...
#
# PERCENT is how full the disk may be. Pod templates outlive releases of this script, so these actions never change:
#
#   folder  A folder at the top of the disk, which a job's tools fill.
#   store   A folder that a daemon fills, such as Docker's.
#   parent  A folder above a mount in the home folder. Each job gets its own copy.
#   hooks   The job's hooks will count the job and print its line. Without this action, this script does both.
#
# The folder `warmfleet` on the disk holds what this script, the hooks and dockerd.sh tell each other.
set -eu
cd "$1"
limit=$2
shift 2
state=warmfleet
parents=/warmfleet/parents

say() { echo "warmfleet: $*"; }

exists() { [ -L "$1" ] || [ -e "$1" ]; }

is_folder() { [ ! -L "$1" ] && [ -d "$1" ]; }

is_cache() { [ "$1" != $state ] && [ "$1" != lost+found ]; }

is_docker() { [ "$1" = docker ] || [ "$1" = docker-rootless ]; }

holds_files() { is_folder "$1" && [ -n "$(ls -A "$1" 2>/dev/null)" ]; }

# A job can put anything there, so no link is followed.
recall() {
  if is_folder $state && [ ! -L "$state/$1" ] && [ -f "$state/$1" ]; then head -c 64 "$state/$1"; fi
}

remove() {
  rm -rf "./$1" 2>/dev/null && return
  chmod -R u+rwX "./$1" 2>/dev/null || true
  rm -rf "./$1" 2>/dev/null && return
  # A disk that has turned read-only ends the script here.
  mv "./$1" "$(mktemp -u ./leftover.XXXXXX)"
  say "$1 cannot be removed, so it is set aside and keeps its space until this disk is retired"
}

drop() {
  exists "$1" || return 0
  say "dropping $1 from the cache disk: $2"
  remove "$1"
  dropped="${dropped:+$dropped, }$1"
}

# each ACTION FUNCTION STEPS...
each() {
  wanted=$1 function=$2
  shift 2
  while [ $# -gt 0 ]; do
    [ "$1" != "$wanted" ] || "$function" "$2" "$3" "$4"
    shift 4
  done
}

## What the disk holds

note_folder() { if holds_files "$1"; then found=warm; fi; }

# A daemon fills its store even if no job comes.
note_store() { [ "$jobs" -eq 0 ] || note_folder "$1"; }

look_for_files() {
  found=blank
  each folder note_folder "$@"
  each store note_store "$@"
}

## What a crash or a full disk costs

# The job-started hook leaves this mark, and the job-completed hook removes it once all is written to the disk. If the
# node died in between, any new file may be empty, and tools trust such a file for good.
recover_from_crash() {
  exists $state/unsynced || return 0
  for entry in * .[!.]* ..?*; do
    is_cache "$entry" || continue
    drop "$entry" 'the last job was cut short, so its files may be incomplete'
  done
}

percent_used() {
  case $1 in
    bytes) used=$(($(stat -f -c '%b - %f' .))) free=$(stat -f -c %a .) ;;
    inodes) used=$(($(stat -f -c '%c - %d' .))) free=$(stat -f -c %d .) ;;
  esac
  # Some filesystems do not count inodes.
  echo $((used > 0 ? (used * 100 + used + free - 1) / (used + free) : 0))
}

# Prints each entry's name and a slash, which no name has in it.
largest_first() {
  for entry in * .[!.]* ..?*; do
    exists "$entry" || continue
    case $1 in
      bytes) size=$(du -sk "./$entry" 2>/dev/null | cut -f 1) ;;
      inodes) size=$(find "./$entry" 2>/dev/null | wc -l) ;;
    esac
    printf '%s/%s/\n' "$size" "$entry"
  done | sort -rn | cut -s -d / -f 2- | tr -d '\n'
}

make_room() {
  [ "$(percent_used "$1")" -gt "$limit" ] || return 0
  rest=$(largest_first "$1")
  while percent=$(percent_used "$1") && [ "$percent" -gt "$limit" ] && [ "$rest" != "${rest#*/}" ]; do
    largest=${rest%%/*} rest=${rest#*/}
    [ "$largest" = $state ] || drop "$largest" "$percent% of the $1 are used, the limit is $limit%, and it is the largest"
  done
}

## What one tool leaves that would harm the next job

# A tool's folder is also where `npm install --global` and `pip install` write, and where npm keeps global settings.
# The setup actions write ARCH.complete last, so whatever is newer than that came from a job.
tidy_tools() {
  for mark in tools/*/*/*.complete; do
    tool=${mark%.complete}
    if is_folder "${tool%/*/*}" && is_folder "${tool%/*}" && is_folder "$tool" && is_changed "$tool" "$mark"; then
      remove "$mark"
      drop "$tool" 'a job has installed or changed something in it'
    fi
  done
}

# Python adds a __pycache__ beside any module that it imports, which is no change.
is_changed() {
  find "$1" -name __pycache__ -prune -o -newer "$2" -print | {
    while IFS= read -r path; do
      case $path in */site-packages) exit 0 ;; esac
      [ -d "$path/__pycache__" ] || exit 0
    done
    exit 1
  }
}

tidy() {
  case $1 in
    tools) tidy_tools ;;
    # In these Maven notes that an artifact was missing, and would not ask again for a day.
    maven) find maven \( -name '*.lastUpdated' -o -name resolver-status.properties \) -type f -exec rm -f {} + ;;
    # The key to secrets in a build's configuration cache.
    gradle-caches) find gradle-caches -maxdepth 2 -name cc-keystore -prune -exec rm -rf {} + ;;
    # Yarn must be able to remove its cache, so that is one level down. Release 0.1 kept it at the top.
    yarn)
      if holds_files yarn && ! exists yarn/cache; then
        mkdir yarn/cache
        chown "$2:$3" yarn/cache
        find yarn -mindepth 1 -maxdepth 1 ! -name cache -exec mv {} yarn/cache \;
      fi
      ;;
  esac
}

## The actions

# What another user left is dropped, since re-owning it file by file can take longer than a cold build.
folder() {
  if ! is_folder "$1" || [ "$(stat -c %u "$1")" != "$2" ]; then drop "$1" "it is not a folder that belongs to uid $2"; fi
  mkdir -p "$1"
  chown "$2:$3" "$1"
  chmod u+rwx "$1"
  tidy "$@" || say "$1 could not be tidied"
}

store() {
  # For a new fsGroup the kubelet rewrites every mode and group on the disk, and makes each folder setgid.
  if [ -g "$1" ]; then drop "$1" 'a new fsGroup has changed the files in its images'; fi
  if [ "${last_machine:-$machine}" != "$machine" ]; then drop "$1" "it was filled on $last_machine, and this is $machine"; fi
  if is_docker "$1" && exists $state/docker-damaged; then drop "$1" 'dockerd could not use it the last time'; fi
  folder "$@"
  chmod g-s "$1"
}

# The container runtime would create it as root's.
parent() {
  if [ ! -d "$parents$1" ]; then
    mkdir -p "$parents$1"
    [ ! -d "$1" ] || cp -a "$1/." "$parents$1"
  fi
  chown "$2:$3" "$parents$1"
}

# The runner's container has our hooks in place of the image's. This container has the same image, and still sees those.
hooks() {
  has_hooks=yes
  printf %s "${ACTIONS_RUNNER_HOOK_JOB_STARTED:-}" >$state/image-job-started
  printf %s "${ACTIONS_RUNNER_HOOK_JOB_COMPLETED:-}" >$state/image-job-completed
  for hook in job-started job-completed; do
    [ ! -f /etc/arc/hooks/$hook.sh ] || cat /etc/arc/hooks/$hook.sh >$state/arc-$hook.sh
  done
  chown -R "$2:$3" $state
}

## The line for the job's log

# All folders are measured at once and for a second at most, so that a large cache does not hold the job up.
measure() {
  if ! holds_files "$1"; then
    echo empty
  elif size=$(timeout 1 du -sh "$1" 2>/dev/null) || [ -n "$size" ]; then
    echo "${size%%[!0-9.A-Z]*}"
  else
    echo 'not measured in 1 s'
  fi
}

# The job-started hook counts Docker's images, which is quicker.
start_measuring() { is_docker "$1" || measure "$1" >"$state/size-$1" & }

list_size() {
  [ -f "$state/size-$1" ] || return 0
  # A folder from CacheFolder.at() is called path-WORDS.HASH.
  name=${1#path-}
  sizes="${sizes:+$sizes, }${name%.*} $(cat "$state/size-$1")"
  rm "$state/size-$1"
}

dropped='' sizes='' has_hooks=''
machine=$(uname -m)
last_machine=$(recall machine)
jobs=$(recall jobs)
case $jobs in '' | 0?* | *[!0-9]*)
  # Release 0.1 kept no count.
  jobs=1
  look_for_files "$@"
  [ $found = warm ] || jobs=0
  ;;
esac
look_for_files "$@"
before=$found

recover_from_crash
make_room bytes
make_room inodes
each store store "$@"
each folder folder "$@"
each parent parent "$@"
look_for_files "$@"
if [ $before = warm ] && [ $found = blank ]; then found=emptied; fi

# Release 0.1 kept a mark in docker-start.
for entry in $state docker-start; do remove "$entry"; done
mkdir $state
each folder start_measuring "$@"
each store start_measuring "$@"
wait
each folder list_size "$@"
each store list_size "$@"
echo $found >$state/found
echo "$sizes" >$state/sizes
echo "$dropped" >$state/dropped
echo "$jobs" >$state/jobs
echo "${WARMFLEET_CLONED_FROM:-}" >$state/cloned-from
# A fleet that keeps no store leaves another fleet's as it is.
case " $* " in *' store '*) echo "$machine" ;; *) echo "$last_machine" ;; esac >$state/machine
each hooks hooks "$@"

if [ -n "$has_hooks" ]; then
  # The controller reads this.
  printf 'warmfleet: %s' $found >/dev/termination-log
else
  echo $((jobs + 1)) >$state/jobs
  [ $found = warm ] || found=cold
  say "$found cache disk, job $((jobs + 1)) on it${sizes:+: $sizes}"
fi
