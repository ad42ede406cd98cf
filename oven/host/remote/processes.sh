# A process outlives the round trip that starts it. Its output goes through a pipe into numbered
# segments in its scratch folder, which later round trips fetch and remove.

# `&` would make a program ignore SIGINT, except under `set -m`, which some shells refuse without
# a terminal. Those of the systems that lack `setsid` do not.
has_setsid() {
  command -v setsid >/dev/null
}

# Takes the process's name, its folder, "none", "input" or "replies", its search path if that is
# not the usual one, the program, the seconds of its lease or 0, and the arguments for `env`.
start() {
  oven_name=$1 oven_talk=$3 oven_lease=$6
  [ -d "$2" ] || fail 'No such folder'
  cd -P -- "$2" 2>/dev/null || fail 'Permission denied'
  (find_program "$4" "$5") || exit
  shift 6
  (make_scratch "$oven_name" && cd "$scratch" && mkdir output replies &&
    { [ "$oven_talk" = none ] || mkfifo input hold; }) || exit
  oven_folder=${TMPDIR:-/tmp}/$oven_name
  set -- sh -c "$oven_library"'
    supervise "$@"' sh "$oven_folder" "$oven_talk" "$oven_lease" "$@"
  if has_setsid; then
    setsid setsid "$@" # the second one leads a group, and so it forks
  else
    set -m
    "$@" &
    set +m
  fi >/dev/null 2>&1 </dev/null
  # Only then can it be ended, and be written to.
  naps=0
  until [ -s "$oven_folder/group" ] || [ -e "$oven_folder/exited" ]; do
    [ $((naps += 1)) -le 5000 ] || fail 'It did not start. Is the temporary folder full?'
    sleep 0.002 2>/dev/null || { sleep 1 && naps=$((naps + 500)); }
  done
}

find_program() {
  PATH=${1:-$PATH}
  case $2 in
    */*) [ -e "$2" ] ;;
    *) command -v -- "$2" >/dev/null ;;
  esac || fail 'No such program'
}

supervise() {
  oven_folder=$1 oven_talk=$2
  [ "$3" = 0 ] || watch_lease "$3" &
  shift 3
  echo $$ >"$oven_folder/supervisor"
  oven_input=/dev/null
  if [ "$oven_talk" != none ]; then
    # The input stays open between round trips, until a line comes through `hold`.
    exec 6<>"$oven_folder/hold"
    (exec 8>"$oven_folder/input" && read -r _ <&6) &
    oven_input=$oven_folder/input
  fi
  if [ "$oven_talk" = replies ]; then
    { run "$@" | spool replies 9>&-; } 9>&1
  else
    run "$@" 9>&1
  fi | spool output
  [ "$oven_talk" = none ] || echo >&6
  wait
}

# Ends the process once its owner has been silent for `$1` seconds. It counts them rather than read
# the clock, so the time that a container is paused does not count.
watch_lease() {
  silent=0
  while sleep 1 && [ -d "$oven_folder" ]; do
    [ ! -s "$oven_folder/renewed" ] || { true >"$oven_folder/renewed"; silent=0; }
    [ $((silent += 1)) -le "$1" ] || end "${oven_folder##*/}"
  done
}

renew() {
  echo >"${TMPDIR:-/tmp}/$1/renewed"
}

# Removes the files of a process and says so among the errors, unless a descendant is left.
release() {
  folder=${TMPDIR:-/tmp}/$1
  if [ -d "$folder" ]; then
    [ -e "$folder/output/ended" ] || return 0
    true >"$folder/group"
    [ -z "$(members "$1")" ] || return 0
    drop_scratch "$1" 2>/dev/null || drop_scratch "$1"
  fi
  echo released >&2
}

# Descriptor 9 is the output. Descendants inherit it even when they redirect their own, so the
# pipe ends when the last of them does. The exit code follows the output through the same pipe.
run() {
  set -- sh -c 'echo $$ >"$0/group" && exec env "$@"' "$oven_folder" "$@"
  if has_setsid; then
    (exec setsid "$@" <"$oven_input" 2>&9 6>&-)
  else
    set -m
    "$@" <"$oven_input" 2>&9 6>&- &
    set +m
    wait $!
  fi
  oven_code=$?
  # The number of an empty group may be given to a stranger.
  read -r group <"$oven_folder/group" && kill -0 "-$group" || : >"$oven_folder/group"
  printf '\0%s %s\0' "${oven_folder##*/}" "$oven_code" >&9
  : >"$oven_folder/exited"
}

# Waits while two full segments are unfetched, so that a flood cannot fill the disk.
spool() {
  cd "$oven_folder/$1" || exit
  number=0 size=0
  while dd bs=65536 count=32 >>"$number"; do
    before=$size size=$(($(wc -c <"$number")))
    [ "$size" != "$before" ] || break
    [ "$size" -ge 1048576 ] || continue
    number=$((number + 1)) size=0
    : >"$number"
    while [ -e $((number - 3)) ]; do sleep 0.1 || sleep 1; done
  done
  : >ended
}

# Takes the process's name, a stream, a segment, an offset, the most naps to wait for output, and
# whether the exit is known. Prints "next", "ended" or "open" on a line, then the new bytes.
fetch() {
  cd "${TMPDIR:-/tmp}/$1/$2" 2>/dev/null ||
    fail 'Its lease ran out, or its files in the temporary folder were removed.'
  renew "$1" 2>/dev/null
  [ "$3" = 0 ] || rm -f $(($3 - 1))
  naps=0 grace=0 state=open
  while [ -e ../supervisor ]; do
    [ ! -e ended ] || state=ended
    [ ! -e $(($3 + 1)) ] || state=next
    [ $state = open ] && [ $naps -lt "$5" ] || break
    # What a command prints shortly before its end need not cost a round trip of its own.
    [ $naps -lt 16 ] || [ ! -e "$3" ] || [ $(($(wc -c <"$3"))) -le "$4" ] || break
    [ "$6" = known ] || [ ! -e ../exited ] || [ $((grace += 1)) -le 6 ] || break
    case $naps in [0-3]) nap=0.005 ;; ?) nap=0.02 ;; 1?) nap=0.05 ;; *) nap=0.2 ;; esac
    sleep $nap 2>/dev/null || { sleep 1 && naps=$((naps + 8)); }
    naps=$((naps + 1))
  done
  read -r supervisor <../supervisor
  [ $state != open ] || is_alive "$supervisor" || [ -e ended ] ||
    fail 'The process that watched it was killed'
  echo $state
  [ ! -e "$3" ] || tail -c "+$(($4 + 1))" "$3"
  [ $state != ended ] || [ -e ../input ] || release "$1"
}

# In a container whose first process collects no orphans, the dead stay as zombies.
is_alive() {
  { read -r _ _ condition _ <"/proc/$1/stat"; kill -0 "$1"; } 2>/dev/null && [ "$condition" != Z ]
}

send() {
  cd "${TMPDIR:-/tmp}/$1" && [ ! -e output/ended ] || fail 'Broken pipe'
  # Opened for reading first, so that opening it for writing cannot wait.
  exec 8<>input 9>input 8<&-
  data >&9 || fail 'Broken pipe'
}

close_input() {
  ! cd "${TMPDIR:-/tmp}/$1" 2>/dev/null || echo 1<>hold
}

# Prints the processes whose environment marks them as part of one whose name begins with `$1`.
members() {
  if [ -e /proc/self/environ ]; then
    grep -ls "OVEN_PROCESS=$1" /proc/[0-9]*/environ | cut -d / -f 3
  else
    ps axeww -o pid= -o command= | grep "OVEN_PROCES[S]=$1" |
      while read -r pid _; do echo "$pid"; done
  fi
}

# Ends each process whose name begins with `$1`, and all that it started: TERM, a moment to clean
# up, then KILL. Its files go too.
end() {
  groups=$(cat "${TMPDIR:-/tmp}/$1"*/group 2>/dev/null | sed 's/^/-/')
  signal TERM $groups $(members "$1")
  signal CONT $groups
  naps=0
  while [ -n "$(members "$1")" ] && [ $((naps += 1)) -le 10 ]; do sleep 0.1 || sleep 1; done
  signal KILL $groups $(members "$1")
  for folder in "${TMPDIR:-/tmp}/$1"*; do
    [ ! -p "$folder/hold" ] || echo 1<>"$folder/hold"
    # A file may be added meanwhile.
    rm -rf "$folder" || rm -rf "$folder"
  done 2>/dev/null
  :
}

signal() {
  name=$1
  shift
  for pid; do kill "-$name" "$pid" 2>/dev/null; done
}
