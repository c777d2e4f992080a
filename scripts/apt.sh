# shellcheck shell=bash
# Sourced by the scripts that download Debian's packages without installing them.
# shellcheck source=scripts/common.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/common.sh"

# private_apt FOLDER [OPTION...]: sets apt_options, with which apt keeps its lists and downloads in FOLDER and takes
# nothing for installed.
private_apt() {
  apt_options=(-qq -o "Dir::State::lists=$1/lists" -o "Dir::State::status=$1/status" -o "Dir::Cache=$1/cache"
    -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)" -o Acquire::Retries=3 "${@:2}")
  rm -rf "$1/cache"
  mkdir -p "$1/lists/partial" "$1/cache/archives/partial"
  : >"$1/status"
  apt-get "${apt_options[@]}" update
}

# private_apt_of FOLDER TYPE SUITE...: the same, for these suites on this machine's mirror of Debian 12, which alone comes
# with its security updates. TYPE is deb or deb-src.
private_apt_of() {
  mkdir -p "$1"
  # shellcheck disable=SC2016  # apt expands these
  apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' | sort -u | awk -v type="$2" -v suites="${*:3}" '
    $2 == "bookworm" { for (i = split(suites, suite); i > 0; --i) print type, $1, suite[i], "main" }
    $2 == "bookworm-security" && suites ~ /bookworm/ { print type, $1, $2, "main" }' >"$1/sources.list"
  private_apt "$1" -o "Dir::Etc::sourcelist=$1/sources.list" -o Dir::Etc::sourceparts=-
}
