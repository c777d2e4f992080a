# shellcheck shell=bash
# Sourced by each benchmark. UNSPOOL names a tool that is already built.

export LC_ALL=C
# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../scripts/common.sh"

# shellcheck disable=SC2034
unspool=$(realpath "${UNSPOOL:-$root/scripts/run}")
missed=0

# build_for_benchmarks TARGET...: in $build, optimised as a release is, and with debug data for bench/symbols to read.
build_for_benchmarks() {
  build=$(build_folder bench)
  "$root/scripts/setup" run test bench
  configure "$build" -DBUILD_TESTING=ON -DUNSPOOL_BENCHMARKS=ON -DCMAKE_BUILD_TYPE=RelWithDebInfo >/dev/null
  compile "$build" "$@" >&2
}

enter_scratch_folder() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch" || exit 2
}

# Shows a command's talk only if it fails.
quietly() {
  "$@" >/dev/null 2>talk.txt || {
    cat talk.txt >&2
    exit 2
  }
}

# calculate EXPRESSION [DECIMALS]
calculate() { awk "BEGIN { printf \"%.${2:-2}f\", $1 }"; }

# The middle one of the numbers on the standard input.
median() { sort -g | awk '{ sorted[NR] = $1 } END { print sorted[int((NR + 1) / 2)] }'; }

# figure LABEL VALUE [PEER [COMPARISON TARGET]]: a row of the table that bench/all gathers. A miss is in bold.
figure() {
  local value=$2 target=${4:+$4 $5}
  if [[ $target ]] && ! awk "BEGIN { exit !($value $target) }"; then
    value="**$value**"
    # shellcheck disable=SC2034
    missed=1
  fi
  target=${target/<=/≤} target=${target/>=/≥}
  printf '| %s | %s | %s | %s |\n' "$1" "$value" "${3:-}" "${target#== }"
}
