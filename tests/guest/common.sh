# shellcheck shell=dash
# Sourced by a guest's first process. A guest leaves what it has recorded in /results, and judges nothing.

prepare_guest() {
  /bin/busybox --install -s /bin
  export PATH=/usr/bin:/bin HOME=/results
  mount -t proc proc /proc
  mount -t sysfs sysfs /sys
  mount -t devtmpfs dev /dev
  # Emulated interrupts are slow, for which the kernel would lower the rate.
  echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent
  mkdir -m 777 /results
  cd /results || exit
}

# run NAME COMMAND...
run() {
  local name="$1"
  shift
  echo "guest: $name, at $(cut -d . -f 1 /proc/uptime) s"
  "$@" >"$name.out" 2>"$name.log"
  echo $? >"$name.status"
}

# fold NAME [REPORT_OPTION...]
fold() {
  local name="$1"
  shift
  [ ! -e "$name.db" ] || unspool report --format folded -o "$name.folded" "$@" "$name.db"
}

# record NAME PROGRAM OPTION...
record() {
  local name="$1" program="$2"
  shift 2
  run "$name" unspool record -o "$name.db" "$@" -- "$program"
  fold "$name"
}

# start_asleep PROGRAM MODE: returns once the program waits, with its id in $!.
start_asleep() {
  mkfifo /tmp/ready
  "$@" >/tmp/ready &
  read -r _ </tmp/ready
  rm /tmp/ready
  until grep -q '^State:.S' "/proc/$!/status"; do sleep 0.1; done
}

# print_stack NAME PROGRAM
print_stack() {
  start_asleep "$2" asleep
  run "$1" unspool stack $!
  kill $!
}

# save_results DISK
save_results() {
  tar -cf "$1" .
  sync
}
