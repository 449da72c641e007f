#!/bin/bash -p
# shellcheck shell=sh source-path=SCRIPTDIR
# Stands in front of `sudo`, for `sudo rm`.
#
# It runs in bash if the image has that, since dash drops a variable such as INPUT_FETCH-DEPTH, which `sudo -E` passes on.
# With -p, bash reads no BASH_ENV. `rm` itself keeps to sh, which does not warn of a locale that the image lacks.
[ "${1:-}" = rm ] || exec /usr/bin/sudo "$@"
# shellcheck source=rm-wrapper.sh
. /warmfleet/scripts/rm-wrapper.sh
