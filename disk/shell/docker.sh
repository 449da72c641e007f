# shellcheck shell=sh disable=SC2154
# What daemon.sh asks of the dockerd at $socket.

# Each image keeps its layers under this name, with the time of its last use in the tag.
kept=warmfleet-kept most_images=30 most_builders=4 most_seconds=$((7 * 86400))

docker_at() { timeout "${seconds:-60}" docker --host "$socket" "$@"; }

# each_to COMMAND...: runs a command of the client's on the lines of the input, if there are any.
each_to() { xargs -r timeout 60 docker --host "$socket" "$@"; }

docker_answers() { seconds=10 docker_at version >/dev/null 2>&1; }

# dockerd answers on some damaged stores, and then fails every run and build. Importing an empty image writes to the
# same databases, and takes no longer on a large store.
is_store_sound() {
  complaint=$(head -c 1024 /dev/zero | docker_at import - warmfleet-check 2>&1)
  checked=$?
  docker_at rmi warmfleet-check >/dev/null 2>&1
  # An authorization plugin may forbid the import, which says nothing of the store.
  case $checked:$complaint in 0:* | *'authorization denied'*) return 0 ;; esac
  say "dockerd cannot write to its store: $complaint"
  return 1
}

# Leaves images and build caches. A named buildx builder has its cache in a volume; an unnamed one is never used again.
remove_leftovers() {
  if [ "$swarm_and_containers" != 'inactive 0' ]; then
    docker_at swarm leave --force
    docker_at ps --all --quiet | each_to rm --force
  fi
  docker_at network prune --force
  for volume in $(docker_at volume ls --quiet); do
    case $volume in
      buildx_buildkit_builder-????????-*) echo "$volume" ;;
      buildx_buildkit_*_state) ;;
      *) echo "$volume" ;;
    esac
  done | each_to volume rm --force
  stale_builders | each_to volume rm --force
}

# BuildKit trims its state only while it runs, so a builder that no job starts any more is removed whole.
stale_builders() {
  # shellcheck disable=SC2016
  ${as:-env} sh -c 'cd "$1" && stat -c "%Y/%n" buildx_buildkit_*_state/_data buildx_buildkit_*_state/_data/*' sh "$store/volumes" |
    sort -rn | awk -F / -v oldest=$(($(date +%s) - most_seconds)) -v most=$most_builders \
    '!seen[$2]++ && ($1 < oldest || ++count > most) { print $2 }'
}

# Without its name an image is asked for again, so a tag that has moved is followed, and the registry checks the login.
# No layer that is here is downloaded again.
forget_names() {
  now=$(date +%s)
  listing=$(docker_at image ls --format '{{.ID}} {{.Repository}}:{{.Tag}}') || return
  named=$(echo "$listing" | grep -v -e " $kept:" -e ':<none>$')
  # An image that was pulled by its digest has no name to lose.
  for id in $(echo "$listing" | cut -d ' ' -f 1 | sort -u); do
    if echo "$named" | grep -q "^$id " || ! echo "$listing" | grep -q "^$id $kept:"; then
      docker_at tag "$id" "$kept:$now-$id" && echo "$id $kept:$now-$id"
    fi
  done >"$state/$name.images"
  {
    echo "$named" | cut -s -d ' ' -f 2
    echo "$listing" | grep " $kept:" | cat - "$state/$name.images" | sort -u | sort -r -k 2 |
      awk -v oldest="$kept:$((now - most_seconds))" -v most=$most_images \
        'seen[$1]++ || $2 < oldest || ++count > most { print $2 }'
  } | each_to rmi
}

# Prints `done` if the store holds anything that is worth keeping, and `unused` if not.
tidy_docker() {
  # Each call of the client holds the job up, so this one asks for all that it can.
  facts=$(docker_at info --format '{{.Name}}|{{.Swarm.LocalNodeState}} {{.Containers}}|{{.Images}}|{{.DockerRootDir}}')
  host=${facts%%|*} facts=${facts#*|}
  swarm_and_containers=${facts%%|*} facts=${facts#*|}
  images=${facts%%|*} root=${facts#*|}
  [ "$root" = "$store" ] || say "dockerd keeps its images in $root and not in $store, so the next job will not have them"
  # A pod may mount the node's socket, and the node's containers are not ours to remove.
  if [ "$host" = "$(uname -n)" ]; then
    remove_leftovers
    [ "$images" = 0 ] || forget_names
  fi >/dev/null 2>&1
  if [ "$images" = 0 ] && ! docker_at system df --format '{{.TotalCount}}' | grep -qvx 0; then echo unused; else echo 'done'; fi
}
