# Set-up that the other scripts share. Sourcing it moves to the project's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Tests and demos leave the user's compile cache alone.
export QDQ_CACHE=0

build_packages=(
  ccache clang-22 cmake libgtest-dev liblld-22-dev libmlir-22-dev libonnx-dev
  libprotobuf-dev lld-22 llvm-22-dev llvm-22-tools mlir-22-tools ninja-build
)
test_packages=(chromium dpkg-dev file git libclang-rt-22-dev python3-dev python3-venv)

step() { printf '\n== %s\n' "$*"; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

is_debian_12() (
  [[ -r /etc/os-release ]] && . /etc/os-release && [[ $ID == debian && ${VERSION_ID:-} == 12 ]]
)

# Elsewhere the names of packages differ, so this only checks for the programs.
require_programs() {
  local program
  for program in ccache clang++-22 cmake ninja python3; do
    command -v "$program" > /dev/null || die "$program is missing, and only on Debian 12 can \
this script install it. QDQ needs CMake 3.25, Ninja, ccache, Python 3.11, and version 22 of Clang, \
LLVM, MLIR and lld, with the headers of those and of Python, ONNX, protobuf and GoogleTest. \
Debian calls them: $*"
  done
}

install_packages() {
  if ! is_debian_12; then
    require_programs "$@"
    return
  fi

  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo > /dev/null || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi

  step "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  apt-cache show llvm-22-dev &> /dev/null ||
    die "apt finds no LLVM 22; add Debian's bookworm-security suite to its sources"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Installs a requirements file into .venv.
install_python_packages() {
  local python=python3
  is_debian_12 && python=/usr/bin/python3
  .venv/bin/python -m pip --version &> /dev/null || "$python" -m venv --clear .venv
  .venv/bin/python -m pip install --quiet --disable-pip-version-check -r "$1"
}

# A test checks QDQ's declarations against HIP's headers. Installing their
# package would bring half of ROCm with it, so it is only unpacked.
fetch_hip_headers() {
  local folder=build/hip-headers
  [[ ! -d $folder/usr ]] && is_debian_12 || return 0
  mkdir -p $folder
  apt-cache show libamdhip64-dev &> /dev/null || ((EUID != 0)) || apt-get update -qq || true
  (cd $folder && apt-get download -qq libamdhip64-dev 2> /dev/null && dpkg-deb -x ./*.deb .) ||
    echo "warning: cannot download HIP's headers; their test will be skipped" >&2
}

# The provider needs ONNX Runtime's headers, which conda-forge has and its wheel lacks.
fetch_onnxruntime_headers() {
  [[ -d build/onnxruntime/include ]] ||
    micromamba create --yes --quiet --prefix "$PWD/build/onnxruntime" --channel conda-forge \
      --no-deps 'onnxruntime-cpp=1.24.2=*cpu' ||
    echo "warning: micromamba did not fetch ONNX Runtime's headers; see docs/Provider.md" >&2
}

# Uses the default preset, unless build/ is already configured.
configure() {
  [[ -f build/build.ninja ]] || cmake --preset default --log-level=WARNING
}

# build TARGET...
build() {
  step "Building $*"
  configure
  cmake --build build --parallel "$(nproc)" --target "$@"
}

prepare_tests() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  install_python_packages scripts/requirements.txt
  fetch_hip_headers
  fetch_onnxruntime_headers
  configure
  cmake build --log-level=WARNING -DQDQ_BUILD_PYTHON=ON -DPython_EXECUTABLE="$PWD/.venv/bin/python"
  build all wheel
}

# Runs the tests under the pinned Python, which they know as %python.
run_lit() {
  .venv/bin/python "$(sed -n 's/^QDQ_LIT:FILEPATH=//p' build/CMakeCache.txt)" -sv "$@"
}
