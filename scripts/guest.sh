# shellcheck shell=bash
# Sourced by the scripts that run programs in a guest: a machine in QEMU, or a chroot.
# shellcheck source=scripts/apt.sh
source "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/apt.sh"

# guest_program GUEST NAME COMPILER [FLAG...]: builds known_paths.c as /programs/NAME.
guest_program() {
  local programs=$1/programs name=$2 shared=$root/tests/programs
  local compiler=("${@:3}" -O2 -fno-optimize-sibling-calls -Wall -Wextra)
  "${compiler[@]}" -shared -fPIC "$shared/plt_library.c" -o "$programs/lib$name.so"
  "${compiler[@]}" -I"$shared" "$root/tests/guest/known_paths.c" "$shared/burn.c" -o "$programs/$name" \
    -L"$programs" -l"$name" -Wl,-rpath,/programs
}

# pack_initrd GUEST INIT FILE
pack_initrd() {
  cp "$root/tests/guest/$2" "$1/init"
  cp "$root/tests/guest/common.sh" "$1"
  (cd "$1" && find . | cpio --quiet --create --format=newc --owner=0:0) >"$3"
}

# boot RESULTS QEMU [OPTION...]: the guest writes a tar archive to the drive "results", which is unpacked in RESULTS.
# It is always emulated: where /dev/kvm exists it may still be unable to boot these kernels.
boot() {
  local results=$1 status=0
  rm -rf "$results" "$results.disk"
  mkdir "$results"
  truncate --size=512M "$results.disk"
  timeout --foreground 1200 "${@:2}" -accel tcg -m 1024 -nic none -display none -monitor none -serial stdio -no-reboot \
    -drive "file=$results.disk,format=raw,if=none,id=results" </dev/null || status=$?
  tar --extract --no-same-owner --touch --file "$results.disk" --directory "$results"
  rm "$results.disk"
  return "$status"
}
