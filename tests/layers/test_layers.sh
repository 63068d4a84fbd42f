#!/usr/bin/env bash
# Gives scripts/layers a small tree, with one more #include at a time.
set -euo pipefail
layers=$(dirname "$(readlink -f "$0")")/../../scripts/layers
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
cd "$tree"

public=libimgcache/include/imgcache
for file in docs/architecture.md {apps,python}/top.hpp libimgcache/{core,cache,io}/own.hpp processors/fft/own.cuh \
  "$public"/{imgcache,core/shape,io/files}.hpp; do
  install -D /dev/null "$file"
done
# shellcheck disable=SC2016
echo 'One way: `python` → `apps` → `processors`, `io` → `cache` → `core`.' >docs/architecture.md

# expect FILE INCLUDE [COMPLAINT]
expect() {
  local said status=0 name=${2:1:-1}
  mkdir -p "${1%/*}"
  printf '\n#include %s  // why\n' "$2" >"$1"
  said=$("$layers" "$tree" 2>&1) || status=$?
  rm "$1"
  if [[ $said != "${3:+$1:2: $name: $3}" ]] || ((status != $# - 2)); then
    echo "$1 with $2: expected '${3:-}', but got '$said' and status $status" >&2
    exit 1
  fi
}

expect libimgcache/cache/new.cpp '"core/own.hpp"'
expect libimgcache/cache/new.cpp '<boost/intrusive/list.hpp>'
expect python/new.cpp '<imgcache/imgcache.hpp>'
expect $public/io/new.hpp '<imgcache/core/shape.hpp>'
expect $public/io/new.hpp '<string_view>'

expect libimgcache/core/new.cpp '"cache/own.hpp"' 'core may not use cache'
expect libimgcache/core/new.cpp '"../cache/own.hpp"' 'core may not use cache'
expect libimgcache/io/new.cpp '"fft/own.cuh"' 'io may not use processors'
expect processors/fft/new.cu '<imgcache/io/files.hpp>' 'processors may not use io'
expect processors/fft/new.cu '<imgcache/imgcache.hpp>' 'processors may not use umbrella'
expect processors/fft/new.cu '"top.hpp"' 'processors may not use apps'
expect apps/new.cpp '"python/top.hpp"' 'apps may not use python'
expect $public/core/new.hpp '<imgcache/io/files.hpp>' 'core may not use io'
expect $public/io/new.hpp '"core/own.hpp"' 'a public header may include only public and standard headers'
expect $public/io/new.hpp '<hdf5.h>' 'a public header may include only public and standard headers'
expect libimgcache/other/new.cpp '<vector>' 'docs/architecture.md has no layer other'
