#!/bin/bash
# Stands in for the runner's config.sh, with which ARC's legacy images register and unregister.
cd "$(dirname "$0")" || exit
if [ "$1" = remove ]; then
  wget -qO- "http://github.com/runner/$(cat .runner)/remove" && rm .runner
  exit
fi
while [ $# -gt 0 ]; do
  case $1 in
    --name) name=$2 ;;
    --labels) labels=$2 ;;
    --work) echo "$2" >.work ;;
  esac
  shift
done
wget -qO- "http://github.com/runner/$name/register?labels=$labels" && echo "$name" >.runner
