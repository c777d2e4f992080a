# shellcheck shell=bash
# Sourced by the other scripts. Each has a build folder of its own, so that none undoes another's options.

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

# Patterns of the tests that take long, and whose code other tests also run.
# shellcheck disable=SC2034  # the scripts that run tests read it
slow_tests=(ForeignThrows 'UnderQemu.*_library' 'Stepping\.TheLibrary.*/(Sqlite|Lua|ModularPower|Gmp)' 'library\.Fetched'
  'ThreadOrders.*_(MainLast|MainExecs|MainFirst|MainFirstThirdLast|ThreadExecs|ThreadExecsTwice|.*Exits|MainFirstThreadForks)$'
  'Sensitive/(WhenAttached|UnderStack|InCgroup)' RealProgram BpfCompletesRealPrograms 'cli\.Shares' PacedLoop)

# any_of PATTERN...: as one pattern.
any_of() {
  local IFS='|'
  echo "$*"
}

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
