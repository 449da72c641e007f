#!/bin/bash -p
# shellcheck shell=sh
# Stands in front of the docker client, and adds the kept folders when the runner creates a job's container.
#
# It runs in bash if the image has that, since dash drops a variable such as INPUT_FETCH-DEPTH, which a Docker action
# is passed by its name. With -p, bash reads no BASH_ENV.
warmfleet_path=:$PATH:
warmfleet_docker=$(PATH=${warmfleet_path##*:"${0%/*}":}/usr/local/bin:/usr/bin && command -v docker) ||
  { echo 'docker: command not found' >&2 && exit 127; }

# Only a job's container has the runner's work folder at /__w.
case "$* " in
  'create '*':/__w '*)
    if warmfleet_flags=$(sh /warmfleet/scripts/launch.sh container-flags "$warmfleet_docker" "$@" 3>&1 >&2) &&
      [ -n "$warmfleet_flags" ]; then
      # One flag is on each line. The last of two flags wins, so the workflow's come after ours.
      # shellcheck disable=SC2086
      (set -f && shift && IFS='
' && exec "$warmfleet_docker" create $warmfleet_flags "$@") && exit
      echo 'warmfleet: that did not work, so the container is created without the kept folders.' >&2
    fi
    ;;
esac
exec "$warmfleet_docker" "$@"
