#!/bin/sh
# Runs a daemon that has its store on the cache disk, in an image with no Node, and obeys the orders of serve-cache.
# The daemon first starts on an empty store, since the runner may take no job until it answers.
#
#   daemon.sh daemon NAME STORE COMMAND...     As the command of the sidecar NAME.
#   daemon.sh dockerd NAME STORE [COMMAND...]  The same, for dockerd.
#   daemon.sh in-runner NAME STORE [HOOK...]   As the postStart hook of a runner that starts dockerd itself.
mode=$1 name=$2 store=$3
shift 3
job=/warmfleet/job state=/warmfleet/state
# shellcheck source-path=SCRIPTDIR source=docker.sh
. /warmfleet/scripts/docker.sh

socket=unix:///var/run/docker.sock
for argument in "${DOCKER_HOST:-}" "$@"; do
  case $argument in unix://* | --host=unix://* | -H*unix://*) socket=unix://${argument#*unix://} ;; esac
done

say() { echo "warmfleet: $*" >&2; }

# within SECONDS COMMAND...: waits for the command to succeed, for as long as the daemon runs.
within() {
  deadline=$(($(date +%s) + $1))
  shift
  until "$@"; do
    is_running && [ "$(date +%s)" -lt $deadline ] || return 1
    sleep 0.05
  done
}

is_launched() { [ -n "$pid" ] && kill -0 "$pid" 2>/dev/null; }
is_running() { is_launched; }

# The daemon gets a process group of its own, as its command may be a shell that passes no signal on.
launch() {
  if [ "$mode" != daemon ]; then
    # /var/run outlives a killed container, and dockerd does not start if another process has the pid that it finds there.
    rm -rf /var/run/docker.pid /var/run/docker/containerd 2>/dev/null
  fi
  if [ "$mode" = dockerd ] && command -v dockerd-entrypoint.sh >/dev/null; then set -- dockerd-entrypoint.sh "$@"; fi
  TINI_SUBREAPER=1 setsid "${@:-dockerd}" &
  pid=$!
}

# A dockerd that is asked to stop sleeps for a second, while the job waits. One whose store is thrown away need not be asked.
kill_dockerd() {
  grep -lsE "^[0-9]+ \(dockerd\) . [0-9]+ [0-9]+ $pid " /proc/[0-9]*/stat | cut -d / -f 3 | xargs -r sh -c 'kill -KILL "$@"' sh
}

stop() {
  [ -n "$pid" ] || return 0
  listeners=$(count_listeners)
  [ "$mode:${1:-}" != dockerd:KILL ] || kill_dockerd
  kill -TERM "-$pid" 2>/dev/null || kill "$pid" 2>/dev/null
  wait "$pid"
  status=$?
  while kill -0 "-$pid" 2>/dev/null; do sleep 0.02; done
  pid=
}

# Any daemon is taken to be back when the pod listens on as many sockets as before.
count_listeners() { cat /proc/net/tcp /proc/net/tcp6 /proc/net/unix 2>/dev/null | grep -cE ' 0A 0| 00010000 '; }
listens_again() { [ "$(count_listeners)" -ge "${listeners:-0}" ]; }

## A dockerd that the runner's entry point has started, by sudo or rootless

find_dockerd() { grep -lsx -e dockerd "$@" /proc/[0-9]*/comm | cut -d / -f 3; }

take_over() {
  [ ! -e "$state/$name.command" ] || return 0
  # A child that dockerd has just forked has its name too.
  first=$(find_dockerd | sort -n | head -n 1)
  [ -z "$first" ] || cat "/proc/$first/cmdline" >"$state/$name.command"
}

if [ "$mode" = in-runner ]; then
  case $store in /home/*) as='env' ;; *) as='sudo' ;; esac
  is_running() { is_launched || [ -n "$(find_dockerd -e rootlesskit)" ]; }
  launch() {
    if [ "$as" = sudo ]; then set -- sudo; else set -- sh -c 'exec dockerd-rootless.sh "$@"'; fi
    xargs -0 "$@" <"$state/$name.command" &
    pid=$!
  }
  stop() {
    take_over
    find_dockerd | xargs -r "$as" sh -c 'kill "$@"' sh
    while is_running; do sleep 0.05; done
    pid=
  }
fi

## The orders

# Prints the answer to `start`, `start-empty` or `tidy`.
answer_to() {
  if [ "$mode" = daemon ] || ! command -v docker >/dev/null; then
    within 5 listens_again
    if is_running; then echo 'done'; else echo failed; fi
  elif [ "$1" = tidy ] || { within 90 docker_answers && is_store_sound; }; then
    tidy_docker
  else
    echo failed
  fi
}

obey() {
  trap 'stop; exit ${status:-0}' INT TERM
  seen=
  while :; do
    order=none answered=''
    [ ! -e "$job/$name.order" ] || read -r order <"$job/$name.order"
    if [ "$order" != "$seen" ]; then
      seen=$order answer='done'
      case $mode:$order in
        *:stop) stop KILL ;;
        in-runner:none | in-runner:tidy) ;;
        *) is_running || launch "$@" ;;
      esac
      # A container that has restarted during the job has answered before, and must leave the job's containers alone.
      [ ! -f "$state/$name.answer" ] || read -r answered _ <"$state/$name.answer"
      if [ "$order" != none ] && [ "$order" != "$answered" ]; then
        if [ "$order" != stop ]; then
          answer_to "$order" >"$state/$name.next"
          read -r answer <"$state/$name.next"
        fi
        case $order:$answer in start:failed) stop ;; esac
        echo "$order $answer" >"$state/$name.answer"
        # The job is over, and the next one waits for this disk, so a scale set's dockerd takes its second to stop now.
        [ "$mode:$name:$order" != dockerd:dind:tidy ] || stop
      fi
    elif [ "$mode" != in-runner ] && [ -n "$pid" ] && ! is_running; then
      wait "$pid"
      exit
    fi
    sleep 0.1
  done
}

# The preStop hook of ARC's legacy sidecar holds the pod until it finds a process of this name. A fork's job has no other.
[ "$mode:$name" != dockerd:docker ] || printf dockerd >/proc/$$/comm

pid=
[ "$mode" = in-runner ] || obey "$@"
# The kubelet starts no further container while anything holds the hook's output open.
(exec </dev/null >"$state/$name.log" 2>&1 && obey) &
exec "${@:-true}"
