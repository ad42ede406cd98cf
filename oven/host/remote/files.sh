# Errors are told by their English words.
export LC_ALL=C
unset BLOCK_SIZE LS_BLOCK_SIZE

# Sets `$real` to the path with its links followed. `realpath` wants it to exist on some systems.
resolve() {
  rest=$1 real= hops=0
  case $rest in /*) ;; *) rest=$PWD/$rest ;; esac
  while [ -n "$rest" ]; do
    name=${rest%%/*}
    case $rest in */*) rest=${rest#*/} ;; *) rest= ;; esac
    case $name in
      '' | .) ;;
      ..) real=${real%/*} ;;
      *)
        if [ -L "$real/$name" ] && [ "$hops" -lt 40 ]; then
          # The dot keeps the line breaks that a name may end in.
          target=$(readlink -n "$real/$name" && echo .) || exit
          case $target in /*) real= ;; esac
          rest=${target%.}/$rest hops=$((hops + 1))
        else
          real=$real/$name
        fi
        ;;
    esac
  done
  real=${real:-/}
}

# Prints the resolved path, a NUL, and the kind: a file's is its line of `ls`. If nothing is found,
# it is the reason.
look() {
  resolve "$1"
  printf '%s\0' "$real"
  if [ -d "$1" ]; then
    printf folder
  elif [ -f "$1" ]; then
    ls -dLln -- "$1"
  elif [ -e "$1" ]; then
    printf special
  else
    printf 'none '
    ls -dLl -- "$1" 2>&1 || :
  fi
}

# Fails with the reason why a path is not found.
require() {
  [ -e "$1" ] || { ls -dLl -- "$1" >/dev/null; exit 1; }
}

require_file() {
  require "$1"
  [ ! -d "$1" ] || fail 'Is a directory'
  [ -f "$1" ] || fail 'Not a regular file, but a pipe, socket or device'
}

list() {
  require "$1"
  [ -d "$1" ] || fail 'Not a directory'
  [ -r "$1" ] && cd -P -- "$1" || fail 'Permission denied'
  entries .[!.]* ..?* *
}

# For each folder along a path that has at most `$2` names: its path, a NUL, its entries and a NUL.
survey() {
  resolve "$1"
  most=$2
  while :; do
    if [ -r "$real/" ] && cd "$real/" 2>/dev/null; then
      set -- .[!.]* ..?* *
      [ $# -gt "$most" ] || { printf '%s\0' "${real:-/}" && entries "$@" && printf '\0'; }
    fi
    [ -n "${real#/}" ] || break
    real=${real%/*}
  done
}

# Prints a letter for the kind, the name and a NUL. A pattern that matched nothing is left out.
entries() {
  for name; do
    if [ -L "./$name" ]; then
      printf 'l%s\0' "$name"
    elif [ -d "./$name" ]; then
      printf 'd%s\0' "$name"
    elif [ -e "./$name" ]; then
      printf 'f%s\0' "$name"
    fi
  done
}

# Prints `$3` bytes from offset `$2` on.
read_file() {
  require_file "$1"
  [ -r "$1" ] || fail 'Permission denied'
  [ "$3" = 0 ] || tail -c "+$(($2 + 1))" <"$1" | head -c "$3"
}

# Saves the data, which has `$2` bytes, through a draft named `$3`. `$4` is for `lock_unchanged`.
write_file() {
  resolve "$1"
  size=$2 draft=${real%/*}/$3 expected=$4
  trap 'rm -f "$draft"; unlock' EXIT
  trap 'exit 1' HUP INT TERM PIPE
  if [ ! -e "$real" ] && [ ! -L "$real" ]; then
    mkdir -p "${real%/*}/" && fill_draft && require_unchanged && mv -f "$draft" "$real"
    exit
  fi
  require_file "$real"
  [ -w "$real" ] || fail 'Permission denied'
  if [ -w "${real%/*}/" ]; then
    (umask 77 && cp -p "$real" "$draft") || [ -e "$draft" ] || exit
    fill_draft
    old=$(metadata "$real") new=$(metadata "$draft")
    require_unchanged
    [ "$old" = "$new" ] && mv -f "$draft" "$real" && exit
  else
    draft=${TMPDIR:-/tmp}/$3
    umask 77
    fill_draft
    require_unchanged
  fi
  # It has hard links, is someone else's, is a mount point or sits in a read-only folder.
  trap '' HUP INT TERM PIPE
  cat "$draft" >"$real" && exit
  trap unlock EXIT
  fail "The file could not be written to its end. Its new text is in $draft"
}

require_unchanged() {
  lock_unchanged "$real" "$expected" || { printf changed && exit 1; }
}

fill_draft() {
  data >"$draft" || exit
  [ $(($(wc -c <"$draft"))) = "$size" ] || fail 'The data did not arrive whole'
}

# The mode, the number of links, the owner and the group.
metadata() {
  ls -dln "$1" | { read -r mode links owner group _ && echo "${mode%[@.]} $links $owner $group"; }
}
