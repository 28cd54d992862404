# shellcheck shell=bash
# A virtual machine with an Intel CPU that has protection keys, and with swap. Its parts are
# Debian's packages, unpacked into the target folder, so it needs no root and installs nothing.

vm="$CARGO_TARGET_DIR/qemu"

apt_private() {
    "$1" -q -o Dir::State::lists="$vm/lists" -o Dir::Cache="$vm/cache" -o Debug::NoLocking=1 \
        -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none "${@:2}"
}

# Usage: unpack KERNEL PACKAGE...
unpack() {
    apt_private apt-get download "$@" || return
    # The kernel comes before its modules, which take long to unpack and are not needed.
    tar --extract --directory ../root --occurrence=1 "./boot/vmlinuz-${1#linux-image-}" \
        < <(dpkg-deb --fsys-tarfile linux-image-*.deb) || return
    rm linux-image-*.deb
    for deb in *.deb; do
        dpkg-deb --extract "$deb" ../root || return
    done
}

# Says why and fails if there can be no such machine here.
fetch_vm() {
    [[ -f "$vm/ready" ]] && return
    if [[ "$(uname -sm)" != "Linux x86_64" ]] || ! command -v apt-get >/dev/null; then
        echo "QEMU and its kernel come from Debian's packages for x86-64, and this system has none"
        return 1
    fi
    rm -rf "$vm"
    mkdir -p "$vm"/{lists/partial,cache/archives/partial,debs,root}
    apt_private apt-get update >"$vm/log" 2>&1 || {
        echo "apt-get cannot fetch its lists; see $vm/log"
        return 1
    }
    local kernel missing
    kernel="$(apt_private apt-cache search --names-only '^linux-image-[0-9].*[0-9]-cloud-amd64$' |
        cut -d ' ' -f 1 | grep -v -E '^linux-image-[0-9.]+-cloud' | sort -V | tail -n 1)"
    mapfile -t missing < <(apt_private apt-get install --simulate --no-install-recommends \
        qemu-system-x86 | awk '$1 == "Inst" { print $2 }')
    if ! (cd "$vm/debs" && unpack "$kernel" busybox-static "${missing[@]}") >>"$vm/log" 2>&1; then
        echo "apt-get cannot fetch QEMU, busybox and Debian's cloud kernel; see $vm/log"
        return 1
    fi
    rm -rf "$vm"/{lists,cache,debs}
    touch "$vm/ready"
}

# Usage: run_in_vm PROGRAM FOLDER < SCRIPT
# Runs a shell script in the machine, where PROGRAM is /program and FOLDER is /data.
run_in_vm() {
    local image="$vm/image" busybox library
    busybox="$(find "$vm/root" -type f -name busybox -path '*/bin/*')"
    rm -rf "$image"
    mkdir -p "$image"/{bin,dev,proc}
    cp "$busybox" "$image/bin"
    cp "$1" "$image/program"
    cp -r "$2" "$image/data"
    cat >"$image/script"
    for library in $(ldd "$1" | grep -o '/[^ ]*'); do
        cp --dereference --parents "$library" "$image"
    done
    cat >"$image/init" <<'END'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
for _ in $(seq 100); do [ -b /dev/nvme0n1 ] || sleep 0.1; done
mkswap /dev/nvme0n1 >/dev/null && swapon /dev/nvme0n1 && sh -e /script
echo "exit status $?"
poweroff -f
END
    chmod +x "$image/init"
    (cd "$image" && find . | "$busybox" cpio -o -H newc 2>/dev/null) >"$vm/initrd"
    truncate --size 256M "$vm/swap"

    local libraries="$vm/root/usr/lib/x86_64-linux-gnu"
    # Both CPUs share a thread. With one each, a CPU can run a stale breakpoint in code that the
    # kernel has just patched, and the kernel panics.
    PATH="$vm/root/usr/bin:$PATH" QEMU_MODULE_DIR="$libraries/qemu" \
        LD_LIBRARY_PATH="$libraries:$vm/root/lib/x86_64-linux-gnu" \
        timeout --foreground 900 qemu-system-x86_64 -accel tcg,thread=single \
        -cpu max,vendor=GenuineIntel,-la57 -smp 2 -m 1G \
        -L "$vm/root/usr/share/seabios" -L "$vm/root/usr/share/qemu" \
        -nodefaults -nic none -display none -serial stdio -no-reboot \
        -drive "file=${vm//,/,,}/swap,format=raw,if=none,id=swap,cache=unsafe" -device nvme,serial=swap,drive=swap \
        -kernel "$vm"/root/boot/vmlinuz-* -initrd "$vm/initrd" \
        -append "console=ttyS0 quiet panic=-1 mitigations=off" </dev/null | tr -d '\r' | tee "$vm/console"
    grep -q -x 'exit status 0' "$vm/console"
}
