import { DOCKER_START, DROPPING_STORE, START_MARK } from './docker-guard';

/** Where the init container sees the whole disk. */
export const DISK_ROOT = '/warmfleet/disk';

/** Where it sees the per-job volume that stands in for the folders around a mount. */
export const PARENTS_ROOT = '/warmfleet/parents';

/**
 * Readies a disk on which the last job may have left anything. It needs a POSIX shell with coreutils or BusyBox.
 * Its arguments are the percentage above which the disk is emptied, then steps of four words: an action, its subject,
 * and the uid and gid of the owner.
 *
 * - `folder` makes one at the top of the disk. What another user left there is dropped, since re-owning it file by
 *   file can take longer than a cold build.
 * - `layers` does so for Docker's store, unless the last dockerd could not start on it. When a pod brings a new
 *   fsGroup, the kubelet rewrites every mode and group on the disk, which spoils the images. It also marks each folder
 *   setgid, so that bit gives it away.
 * - `parent` gives the job its own copy of a folder above a mount, which the runtime would otherwise create as root's.
 *
 * Kubernetes would rewrite a doubled dollar sign, and Flux a variable in braces, so it has neither.
 */
export const PREPARE_SCRIPT = `set -eu
cd ${DISK_ROOT}
limit=$1
shift

drop() {
  rm -rf "./$1" 2>/dev/null && return
  chmod -R u+rwX "./$1" 2>/dev/null || true
  rm -rf "./$1" 2>/dev/null && return
  echo "warmfleet: $1 cannot be removed, so it is set aside and keeps its space until this disk is retired"
  mv "./$1" "$(mktemp -u ./leftover.XXXXXX)"
}

empty_if_full() {
  [ $(($2 * 100)) -gt $((limit * ($2 + $3))) ] || return 0
  echo "warmfleet: emptying the cache disk: $(($2 * 100 / ($2 + $3)))% of its $1 are used, and the limit is $limit%"
  for entry in * .[!.]* ..?*; do drop "$entry"; done
}

is_folder_of() {
  [ ! -L "$1" ] && [ -d "$1" ] && [ "$(stat -c %u "$1")" = "$2" ]
}

folder() {
  if { [ -L "$1" ] || [ -e "$1" ]; } && ! is_folder_of "$1" "$2"; then
    echo "warmfleet: dropping $1 from the cache disk: it is not a folder that belongs to uid $2"
    drop "$1"
  fi
  mkdir -p "$1"
  chown "$2:$3" "$1"
  chmod u+rwx "$1"
}

layers() {
  if [ -g "$1" ]; then
    echo "warmfleet: dropping $1 from the cache disk: a new fsGroup has changed the files in its images"
    drop "$1"
  elif [ -e ${DOCKER_START.folder}/${START_MARK} ]; then
    echo "${DROPPING_STORE}"
    drop "$1"
  fi
  folder "$@"
  chmod g-s "$1"
  drop ${DOCKER_START.folder}
}

parent() {
  copy=${PARENTS_ROOT}$1
  if [ ! -d "$copy" ]; then
    mkdir -p "$copy"
    [ ! -d "$1" ] || cp -a "$1/." "$copy"
  fi
  chown "$2:$3" "$copy"
}

empty_if_full bytes $(($(stat -f -c '%b - %f' .))) "$(stat -f -c %a .)"
empty_if_full inodes $(($(stat -f -c '%c - %d' .))) "$(stat -f -c %d .)"
while [ $# -gt 0 ]; do
  "$1" "$2" "$3" "$4"
  shift 4
done
`;
