#!/usr/bin/busybox sh
# The guest's first process. It reports each check on a line that starts with "check:".

/usr/bin/busybox mkdir -p /busybox /proc /sys /dev /tmp /root
/usr/bin/busybox --install -s /busybox
export PATH=/usr/bin:/busybox HOME=/root
# The tests that link objects use the guest's own compiler.
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=gcc
# The simulator's tests leave out the cases that this emulator is known to get wrong.
export ARM64_TEST_QEMU=10.0
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
cd /root

check() {
    name=$1
    shift
    "$@"
    printf '\ncheck: %s %s\n' $? "$name"
}

# The kernel's command line sets PAGE_KIB.
is_the_machine() {
    echo "Linux $(uname -r), $(nproc) processors, $(perf --version)"
    grep -m1 KernelPageSize /proc/self/smaps | grep " $PAGE_KIB kB" &&
        [ "$(nproc)" = 2 ] && [ "$(ls /sys/class/net)" = lo ]
}

# Whether perf gives the example's generated function the most samples.
reports_function() {
    perf report -i "$1" --stdio --quiet --sort symbol >report && head -n 1 report | tr -s ' ' &&
        head -n 1 report | grep -qw count_down
}

perf_map() {
    perf record -q -e cpu-clock:u -o map.data /profiling && reports_function map.data
}

perf_jitdump() {
    perf record -q -e cpu-clock:u -k mono -o dump.data /profiling /root &&
        perf inject --jit -i dump.data -o injected.data && reports_function injected.data
}

check machine is_the_machine
check "perf map" perf_map
check "perf jitdump" perf_jitdump
for program in /tests/*; do
    echo "Running $program"
    check "$program" "$program" --quiet --color=never </dev/null
done
poweroff -f
