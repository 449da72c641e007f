# shellcheck shell=sh disable=SC2034,SC2154
# What dockerd.sh and record-job.sh both ask of the dockerd at $socket.

docker_at() { timeout "${seconds:-60}" docker --host "$socket" "$@"; }

# Each call of the client holds the job up, so this one asks for all that the scripts need to know.
ask_docker() {
  facts=$(docker_at info --format '{{.Name}}|{{.Swarm.LocalNodeState}} {{.Containers}}|{{.Images}}|{{.DockerRootDir}}' 2>/dev/null)
  docker_host=${facts%%|*} facts=${facts#*|}
  swarm_and_containers=${facts%%|*} facts=${facts#*|}
  images=${facts%%|*} docker_root=${facts#*|}
}

# A pod may mount the node's socket, and the node's containers are not ours to remove.
is_this_pods_docker() { [ "$docker_host" = "$(uname -n)" ]; }

# Leaves images and build caches. A named buildx builder has its cache in a volume; an unnamed one is never used again.
remove_docker_leftovers() {
  if [ "$swarm_and_containers" != 'inactive 0' ]; then
    docker_at swarm leave --force
    docker_at ps --all --quiet | xargs -r timeout 60 docker --host "$socket" rm --force
  fi
  docker_at network prune --force
  for volume in $(docker_at volume ls --quiet); do
    case $volume in
      buildx_buildkit_builder-????????-*) echo "$volume" ;;
      buildx_buildkit_*_state) ;;
      *) echo "$volume" ;;
    esac
  done | xargs -r timeout 60 docker --host "$socket" volume rm --force
} >/dev/null 2>&1
