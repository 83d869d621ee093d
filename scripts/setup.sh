# shellcheck shell=bash
# Sourced by the other scripts, at the repository's root. Each `need_` function installs what is missing, and
# says so first. Without root, nothing is written outside target/ but Rust itself and the package caches.

tools=$PWD/target/tools

say() { printf '%s\n' "$*" >&2; }

fail() {
    say "error: $*"
    exit 1
}

have() { command -v "$1" >/dev/null; }

# As root, or by sudo if that needs no password or there is a terminal on which to ask for one.
can_use_apt() {
    have apt-get || return 1
    [[ $EUID == 0 ]] || { have sudo && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; }
}

apt_install() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    [[ $EUID == 0 ]] || apt=(sudo "${apt[@]}")
    say "Installing with apt: $*"
    # One dead source fails the update, but the others may well have the packages.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install -y --no-install-recommends "$@" >&2
}

# download URL FILE
download() {
    have curl || have wget || { can_use_apt && apt_install curl ca-certificates; } ||
        fail "there is neither curl nor wget to fetch $1; install one"
    mkdir -p "$(dirname "$2")"
    if have curl; then curl -fsSL -o "$2.partial" "$1"; else wget -q -O "$2.partial" "$1"; fi ||
        fail "cannot download $1"
    mv "$2.partial" "$2"
}

conda_platform() {
    case $(uname -sm) in
    "Linux x86_64") echo linux-64 ;;
    "Linux aarch64") echo linux-aarch64 ;;
    *) fail "on $(uname -sm), install a C compiler and an OpenCL driver yourself" ;;
    esac
}

# conda_install FOLDER PACKAGE...
conda_install() {
    local folder=$1 conda platform
    shift
    conda=$(type -P micromamba mamba conda "$tools/micromamba" | head -n 1) || true
    if [[ -z $conda ]]; then
        conda=$tools/micromamba
        platform=$(conda_platform)
        say "Downloading micromamba to $conda"
        download "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform" "$conda"
        chmod +x "$conda"
    fi
    say "Installing from conda-forge into $folder: $*"
    "$conda" create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
}

need_linker() {
    PATH=$PATH:$tools/gcc/bin
    have cc && return
    say "Rust needs a C linker, and there is none."
    if can_use_apt; then apt_install gcc libc6-dev; else conda_install "$tools/gcc" gcc; fi
}

# rust_is_at_least VERSION
rust_is_at_least() {
    local found
    have cargo && found=$(rustc --version 2>/dev/null | cut -d ' ' -f 2) &&
        printf '%s\n' "$1" "$found" | sort --version-sort --check=quiet
}

need_rust() {
    local version
    version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml | head -n 1)
    need_linker
    rust_is_at_least "$version" && return
    PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
    rust_is_at_least "$version" && return
    if ! have rustup; then
        say "Installing rustup and Rust $version into ${CARGO_HOME:-$HOME/.cargo}"
        download https://sh.rustup.rs "$tools/rustup-init.sh"
        sh "$tools/rustup-init.sh" -y --no-modify-path --profile minimal --default-toolchain "$version" >&2
    elif ! rustup toolchain list | grep "^$version-" >/dev/null; then
        say "Installing Rust $version with rustup; your default toolchain stays as it is."
        rustup toolchain install "$version" --profile minimal --no-self-update >&2
    fi
    export RUSTUP_TOOLCHAIN=$version
}

# PoCL from conda-forge, which is newer than Debian's. Whatever runs after this uses it.
conda_loader=$tools/pocl/lib/libOpenCL.so.1
need_conda_pocl() {
    local platform
    if [[ ! -e $conda_loader ]]; then
        platform=$(conda_platform)
        # With no linker of its own, PoCL fails every kernel.
        conda_install "$tools/pocl" pocl-cpu ocl-icd "ld_impl_$platform"
    fi
    say "To use this PoCL elsewhere: export OPENCL_DYLIB_PATH=$(printf %q "$conda_loader")"
    export OPENCL_DYLIB_PATH=$conda_loader
}

# Intel's CPU runtime and its loader, after need_python. Whatever runs after this sees no other driver.
need_intel_runtime() {
    local folder=$tools/intel
    [[ $(uname -sm) == "Linux x86_64" ]] || fail "Intel's CPU runtime needs Linux on x86-64"
    if [[ ! -e $folder/vendors/intel.icd ]]; then
        say "Installing Intel's CPU runtime into $folder"
        # The runtime links against the second package, but does not ask for it.
        "$venv/bin/pip" install --quiet --ignore-installed --prefix "$folder" \
            'intel-opencl-rt==2026.2.*' 'intel-cmplr-lib-rt==2026.2.*'
        mkdir -p "$folder/vendors"
    fi
    # The package's own .icd file names the folder in which it was built.
    echo "$folder/lib/libintelocl.so" >"$folder/vendors/intel.icd"
    export OCL_ICD_VENDORS=$folder/vendors LD_LIBRARY_PATH=$folder/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    unset OCL_ICD_FILENAMES OPENCL_DYLIB_PATH
    say "To use this runtime elsewhere: export OCL_ICD_VENDORS=$(printf %q "$OCL_ICD_VENDORS")"
}

# need_device COMMAND...: the command runs clarmor, which is the judge of whether there is a device.
need_device() {
    "$@" devices &>/dev/null && return
    say "There is no OpenCL device, so PoCL will run the kernels on the CPU."
    if [[ ! -e $conda_loader ]] && can_use_apt; then
        apt_install pocl-opencl-icd ocl-icd-libopencl1
    else
        need_conda_pocl
    fi
    "$@" devices >/dev/null
}

# The tests that need one of these say that they are skipped without it. Debian's Oclgrind registers no driver.
need_test_tools() {
    local missing=()
    have ismrmrd_generate_cartesian_shepp_logan || missing+=(ismrmrd-tools)
    have dcm2niix || missing+=(dcm2niix)
    have dcm2pnm || missing+=(dcmtk)
    have dciodvfy || missing+=(dicom3tools)
    have oclgrind || missing+=(oclgrind)
    if ((${#missing[@]})) && can_use_apt; then
        apt_install "${missing[@]}" || say "Going on without ${missing[*]}."
    fi
}

# The tests of the viewer say that they are skipped without it. Ubuntu's package is a snap, which apt may lack.
need_browser() {
    if ! have chromium && ! have chromium-browser && ! have google-chrome && can_use_apt; then
        apt_install chromium || say "Going on without Chromium."
    fi
}

# The linters, and the libraries that the tests in tests/python hold the binary against.
venv=$tools/python
# PyPI's PyTorch pulls gigabytes of CUDA, so the tests of `clarmor.torch` get conda-forge's, in an environment of their own.
torch_python=$tools/torch/bin/python
need_torch() {
    [[ -f $tools/torch/complete ]] && return
    rm -rf "$tools/torch"
    conda_install "$tools/torch" python=3.11 pytorch-cpu numpy tqdm pytest pip
    touch "$tools/torch/complete"
}

need_python() {
    cmp --quiet .ci/requirements.txt "$venv/requirements.txt" && return
    python3 -c 'import ensurepip' 2>/dev/null || { can_use_apt && apt_install python3-venv; } ||
        fail "the linters and some tests need Python 3 with its venv module"
    say "Installing Python packages into $venv"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --requirement .ci/requirements.txt
    cp .ci/requirements.txt "$venv"
}
