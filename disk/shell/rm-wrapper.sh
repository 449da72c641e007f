#!/bin/sh
# Stands in front of `rm` and `sudo rm`. A kept folder is a mount point, which `rm -r` empties and then cannot remove.
# Workflows do that to free space or to start clean, and it must not fail them.
case $0 in
  */sudo) set -- /usr/bin/sudo "$@" ;;
  *) set -- /bin/rm "$@" ;;
esac
case $* in *' -'*[rR]*) ;; *) exec "$@" ;; esac
case ${WARMFLEET_ADAPT:-} in [Ff][Aa][Ll][Ss][Ee] | [Oo][Ff][Ff] | [Nn][Oo] | 0) exec "$@" ;; esac

{ complaints=$(LC_ALL=C "$@" 2>&1 >&3) && exit; } 3>&1
status=$?
if printf '%s\n' "$complaints" | grep -qv 'esource busy$'; then
  printf '%s\n' "$complaints" >&2
  exit $status
fi
echo "warmfleet: rm has emptied a mount point, which stays. To have that fail, set WARMFLEET_ADAPT: false in this step's env." >&2
