# The last step of an edit: that the file is still what was read, and that no other oven gets
# between this check and the change.

# Whether the file `$1` has the digest `$2`, or is missing if that is "none". If so, it stays locked
# until `unlock`. Without a digest, anything is right.
lock_unchanged() {
  [ -n "$2" ] || return 0
  lock "${1%/*}/"
  if [ "$2" = none ]; then
    [ ! -e "$1" ] && [ ! -L "$1" ]
  else
    [ -f "$1" ] || return
    found=$({ sha256sum || shasum -a 256 || sha256; } <"$1" 2>/dev/null) ||
      fail "oven could not check $1 before changing it. The host needs sha256sum or shasum."
    [ "${found%% *}" = "$2" ]
  fi
}

# Not every system has `flock`, so the lock is a file. An edit takes milliseconds: after five
# seconds, its holder counts as dead.
lock() {
  wanted=$1.oven-lock.tmp naps=0
  [ -w "$1" ] || wanted=${TMPDIR:-/tmp}/.oven-lock.tmp
  until (set -C && : >"$wanted") 2>/dev/null; do nap || break; done
  held=$wanted naps=0
  # An oven that runs on this side locks the folder. `flock` is silent only if that is the reason.
  if [ -r "$1" ] && command -v flock >/dev/null; then
    exec 7<"$1"
    until said=$(flock -n 7 2>&1) || [ -n "$said" ]; do nap || break; done
  fi
}

nap() {
  sleep 0.05 2>/dev/null || { sleep 1 && naps=$((naps + 19)); }
  [ $((naps += 1)) -lt 100 ]
}

unlock() {
  [ -z "$held" ] || rm -f "$held"
}

held=

# Takes a file, its digest, what to say if it has changed, and a command to run if it has not.
if_unchanged() {
  trap unlock EXIT
  trap 'exit 1' HUP INT TERM PIPE
  lock_unchanged "$1" "$2" || fail "$3"
  shift 3
  "$@"
}
