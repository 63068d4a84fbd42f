# shellcheck shell=bash
# Sourced by the tests of packages: moves to a temporary folder that has a copy of the outside project.

set -euo pipefail
checkout=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../..
checkout=$(realpath "$checkout")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$checkout/tests/package/consumer" .

fail() {
  echo "$0: $*" >&2
  exit 1
}

# quietly COMMAND...: shows the output only of a failure.
quietly() {
  "$@" >"$work/log" 2>&1 || { cat "$work/log" >&2 && fail "failed: $*"; }
}

# run_consumer FOLDER [CMAKE_OPTION...]: builds the outside project there, and runs its program.
run_consumer() {
  quietly cmake -S consumer -B "$1" -G Ninja "${@:2}"
  quietly cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
  "$1/consumer"
}

# check_prefix PREFIX [CMAKE_OPTION...]: uses the command and the CMake package of an installation.
check_prefix() {
  quietly "$1/bin/imgcache" align "$checkout"/data/{particles,references}.mrcs -o poses.csv
  (($(wc -l <poses.csv) == $(wc -l <"$checkout/data/truth.csv"))) || fail "the command left out particles"
  rm poses.csv
  # shellcheck disable=SC2016
  quietly bash -ec 'source "$0"; complete -p imgcache' "$1/share/bash-completion/completions/imgcache"

  run_consumer "$1-consumer" -DCMAKE_PREFIX_PATH="$1" "${@:2}"
  [[ $(ldd "$1-consumer/consumer") == *"=> $1/"*libimgcache.so* ]] || fail "the program uses another installation"
}
