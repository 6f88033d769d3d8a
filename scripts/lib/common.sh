# shellcheck shell=bash
# What every script starts with. It leaves the shell in the project's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

# Where the benchmark's peers are installed, and where CMake looks for oneDNN.
peers=$(realpath -m "${TARN_PEERS:-build/peers}")
export dnnl_ROOT=$peers/onednn
python=$peers/python/bin/python
export ORT_DISABLE_TELEMETRY=1

die() {
  echo "$0: $*" >&2
  exit 2
}

# Installs what is missing of the named groups in packages.txt. Without apt, it only lists them.
require_packages() {
  local wanted missing=() package as_root=()
  read -ra wanted <<< "$(awk -v groups=" $* " \
    'index(groups, " " $1 " ") { $1 = ""; printf "%s", $0 }' scripts/lib/packages.txt)"
  if ! command -v apt-get > /dev/null; then
    echo "This needs your system's equivalents of these Debian packages: ${wanted[*]}" >&2
    return
  fi
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    command -v sudo > /dev/null || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# Usage: build PRESET [TARGET...]
build() {
  local preset=$1
  shift
  cmake --preset "$preset" --log-level=WARNING
  cmake --build --preset "$preset" --parallel "$(nproc)" --target "${@:-all}"
}

# Usage: run_tests PRESET [CTEST_ARGUMENT...]
run_tests() {
  # Tests run side by side, so one's idle threads must not spin on the cores of another.
  OMP_WAIT_POLICY=passive ctest --parallel "$(nproc)" --no-tests=error --preset "$@"
}

# Usage: install_from_conda_forge FOLDER PACKAGE...
install_from_conda_forge() {
  local folder=$1
  shift
  [[ ! -e $folder ]] || return 0
  command -v micromamba > /dev/null ||
    die "this needs packages from conda-forge: install micromamba (https://mamba.readthedocs.io)"
  echo "Installing $* in $folder"
  micromamba create --yes --quiet --prefix "$folder" --override-channels -c conda-forge "$@" ||
    { rm -rf "$folder" && die "could not install $*"; }
}

# Debian's oneDNN is too old. This one uses GNU's OpenMP runtime, as Tarn does.
install_onednn() {
  install_from_conda_forge "$dnnl_ROOT" 'onednn=3.*=omp*' '_openmp_mutex=*=*gnu'
}

install_python_peers() {
  install_from_conda_forge "$peers/python" python=3.12 pip pytorch-cpu 'torchvision=*=cpu*' numpy \
    matplotlib-base
  # The makers' own builds of these are on PyPI.
  local install=("$python" -m pip install --quiet --root-user-action=ignore)
  "${install[@]}" onnxruntime onnx onnxscript safetensors timm
  # All that this leaves out is a package that reports each import to its maker.
  "${install[@]}" --no-deps openvino
}
