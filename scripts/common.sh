# shellcheck shell=bash
# Sourced by the other scripts. Each has a build folder of its own, so that none undoes another's options.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

# build_folder NAME: in the source tree, unless UNSPOOL_BUILD_ROOT names another place.
build_folder() {
  realpath -m "${UNSPOOL_BUILD_ROOT:-$root}/build-$1"
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
  cmake -S "$root" -G Ninja --log-level=WARNING -B "$@"
}

# compile FOLDER [TARGET...]
compile() {
  ninja -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" -C "$@"
}
