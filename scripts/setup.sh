# shellcheck shell=bash
# Sourced by the other scripts: moves to the top of the checkout, and offers set-up steps.

set -euo pipefail
setup_script=$(readlink -f "${BASH_SOURCE[0]}")
cd "$(dirname "$setup_script")/.."

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# install_packages PACKAGE...: installs those that are missing. Scripts take turns, as apt does not run twice at once.
install_packages() { (flock 9 || true; install_missing "$@" 9<&-) 9<"$setup_script"; }

install_missing() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Going on as if it had the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing: ${missing[*]}" >&2
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  # One unreachable source need not stop us: the installation says whether anything is lacking.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# install_build_packages [PACKAGE...]: what the build needs, and those.
install_build_packages() {
  install_packages cmake g++ make ninja-build libboost-dev libbz2-dev libcli11-dev libdeflate-dev libfftw3-dev \
    libfmt-dev libgmock-dev libgtest-dev libhdf5-dev libimath-dev liblzma-dev libopenblas-dev libpng-dev \
    libpugixml-dev libtiff-dev libzstd-dev nlohmann-json3-dev zlib1g-dev "$@"
}

# install_filter_packages [PACKAGE...]: HDF5's plugins for LZF, bitshuffle, LZ4 and Blosc, and those.
install_filter_packages() {
  install_packages bitshuffle hdf5-filter-plugin hdf5-filter-plugin-blosc-serial "$@"
}

# install_filter_plugins FOLDER: those, and where a build finds them, the ones that Debian lacks, such as Zstandard.
# Without them, only datasets that need them are refused.
install_filter_plugins() {
  local plugins=$1/lib/imgcache/plugins wheel=$1/hdf5plugin
  install_filter_packages python3-pip || return 0
  [[ ! -d $plugins ]] || return 0
  /usr/bin/python3 -m pip install --quiet --disable-pip-version-check --no-deps --only-binary :all: \
    --root-user-action ignore --target "$wheel" 'hdf5plugin>=4' || return 0
  mkdir -p "$plugins"
  cp "$wheel"/hdf5plugin/plugins/libh5{zstd,blosc2,bshuf}.so "$plugins"
  rm -r "$wheel"
}

# install_python_packages [PACKAGE...]: what pip needs to build the Python package, and those.
install_python_packages() { install_build_packages git python3-dev python3-venv "$@"; }

# install_test_libraries [PACKAGE...]: what the build needs to have all its parts and tests, and those.
install_test_libraries() {
  install_python_packages libegl-dev libgl-dev libopengl-dev libopenmpi-dev openmpi-bin python3-h5py \
    python3-mrcfile python3-numpy python3-pandas python3-pytest python3-scipy python3-tifffile python3-tqdm "$@"
}

# install_test_packages: those, and what the tests need only when they run.
install_test_packages() {
  install_test_libraries chromium libegl-mesa0 libgl1-mesa-dri relion strace zstd
}

# install_python_tools FOLDER [REQUIREMENT...]: a venv that sees the system's packages, with nanobind and those.
install_python_tools() {
  [[ -x $1/bin/pip ]] || /usr/bin/python3 -m venv --system-site-packages "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check nanobind==3.1.0 "${@:2}"
}

# configure_tests [CMAKE_OPTION...]: `build`, with all that the tests need.
configure_tests() {
  install_python_tools build/venv
  install_filter_plugins build
  configure build -DIMGCACHE_PYTHON=ON -DPython_EXECUTABLE="$PWD/build/venv/bin/python" "$@"
}

# configure FOLDER [CMAKE_OPTION...]: an existing folder keeps its generator and its options.
configure() {
  local folder=$1 first_time=()
  shift
  if ! grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$PWD" "$folder/CMakeCache.txt"; then
    first_time=(--fresh)
    if [[ ! -e $folder/Makefile ]] && command -v ninja >/dev/null; then first_time+=(-G Ninja); fi
  fi
  cmake -S "$PWD" -B "$folder" "${first_time[@]}" "$@"
}

# build FOLDER [BUILD_OPTION...]
build() {
  cmake --build "$1" --parallel "$jobs" "${@:2}"
}

# run_tests FOLDER [CTEST_OPTION...]
run_tests() {
  ctest --test-dir "$1" --parallel "$jobs" --output-on-failure --no-tests=error "${@:2}"
}
