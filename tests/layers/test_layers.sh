#!/usr/bin/env bash
# Gives scripts/layers a small tree, with one more #include at a time.
set -euo pipefail
layers=$(dirname "$(readlink -f "$0")")/../../scripts/layers
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
cd "$tree"

public=libimgcache/include/imgcache
for file in docs/architecture.md {apps,python}/top.hpp libimgcache/{core,cache,io}/own.hpp processors/fft/own.cuh \
  "$public"/{imgcache,core/shape,io/files}.hpp jobs/{run/own,include/imgcache/{jobs,jobs/run}}.hpp; do
  install -D /dev/null "$file"
done
# shellcheck disable=SC2016
echo 'One way: `python` → `apps`, `examples` → `jobs` → `processors`, `io` → `cache` → `core`.' >docs/architecture.md

# expect_line FILE LINE [NAME [COMPLAINT]]
expect_line() {
  local said status=0
  mkdir -p "${1%/*}"
  printf '\n%s  // why\n' "$2" >"$1"
  said=$("$layers" "$tree" 2>&1) || status=$?
  rm "$1"
  if [[ $said != "${4:+$1:2: $3: $4}" ]] || ((status != ($# == 4))); then
    echo "$1 with $2: expected '${4:-}', but got '$said' and status $status" >&2
    exit 1
  fi
}

# expect FILE INCLUDE [COMPLAINT]
expect() { expect_line "$1" "#include $2" "${2:1:-1}" "${@:3}"; }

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

expect jobs/new.cpp '"fft/own.cuh"'
expect jobs/new.cpp '<imgcache/imgcache.hpp>'
expect jobs/include/imgcache/new.hpp '<imgcache/jobs/run.hpp>'
expect processors/fft/new.cu '<imgcache/jobs.hpp>' 'processors may not use jobs'
expect jobs/include/imgcache/jobs/new.hpp '"run/own.hpp"' 'a public header may include only public and standard headers'

expect apps/new.cpp '"top.hpp"'
expect apps/new.cpp '<hdf5.h>'
expect_line jobs/new.cpp 'detail::Packer packer;'
for client in apps examples python; do
  expect $client/new.cpp '<imgcache/jobs.hpp>'
  for private in '"core/own.hpp"' '"fft/own.cuh"' '"run/own.hpp"' '"../jobs/run/own.hpp"'; do
    expect $client/new.cpp "$private" "$client may include only public headers"
  done
  expect_line $client/new.cpp 'help = "no detail finer than this";'
  for use in 'detail::Packer packer;' 'using namespace imgcache::detail;' 'namespace detail {}'; do
    expect_line $client/new.cpp "$use" detail "$client may not use this namespace"
  done
done
