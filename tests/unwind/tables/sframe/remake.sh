#!/usr/bin/env bash
# Remakes the libraries in this folder with each release of binutils, and beside each what that release's readelf says.
# It needs micromamba, and Debian 12's binutils 2.40. The tests need only the results.
# Usage: remake.sh FOLDER      (where the other releases are installed, or will be)
set -euo pipefail
releases=$(realpath "${1:?name a folder for the releases of binutils}")
cd "$(dirname "$(readlink -f "$0")")"
object=$(mktemp)
trap 'rm -f "$object"' EXIT

# fixture ARCHITECTURE RELEASE [SUFFIX LINKER-OPTION...]
fixture() {
  local name=$1-$2${3:-} platform=linux-${1/x86_64/64} home=$releases/$1-$2 tools=
  if [[ $2 != 2.40 ]]; then
    tools=$home/bin/$1-conda-linux-gnu-
    [[ -d $home ]] ||
      micromamba create -q -y -p "$home" -c conda-forge --no-deps "binutils_impl_$platform==$2" "ld_impl_$platform==$2" zstd
  fi
  "${tools}as" --gsframe --no-warn "$1.s" -o "$object"
  "${tools}ld" -shared --eh-frame-hdr -z noseparate-code -z norelro -z max-page-size=16 -z common-page-size=16 "${@:4}" \
    "$object" -o "$name.so"
  "${tools}strip" --strip-debug "$name.so"
  chmod -x "$name.so"
  "${tools}readelf" --sframe "$name.so" | sed 's/ *$//' >"$name.txt"
}

for release in 2.40 2.43 2.45.1 2.46.1; do fixture x86_64 "$release"; done
for release in 2.40 2.46.1; do fixture x86_64 "$release" -ibt -z ibtplt; done
fixture aarch64 2.45.1
