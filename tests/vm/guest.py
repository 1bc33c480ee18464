"""An arm64 machine under QEMU, with Debian's kernel, busybox, and Countertop cross-built for it."""

import collections
import os
import re
import select
import shutil
import subprocess
import sys
import time
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
sys.path.append(str(SOURCE / ".ci"))
import sysroots
from sysroots import run

TRIPLET = "aarch64-linux-gnu"
KERNEL = "linux-image-cloud-arm64"
COMMAND_TIMEOUT_S = 240

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin HOME=/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t tracefs tracefs /sys/kernel/tracing
mount -t cgroup2 cgroup /sys/fs/cgroup
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
cd /tmp
stty -echo -onlcr -icanon
echo "<<0>>"
while read -r line; do
    sh -c "$line" </dev/null >/out 2>/err
    status=$?
    cat /out
    printf '<<stderr>>'
    cat /err
    echo "<<$status>>"
done
"""

Result = collections.namedtuple("Result", "status out err")


def exit_as_skipped(reason):
    """Exits with status 0, or with 1 if CI=true, since CI can run all of these tests."""
    print(f"Skipped: {reason}.")
    sys.exit("CI=true allows no skipped VM test." if os.environ.get("CI") == "true" else 0)


def run_tests():
    """Runs the test cases of the main module, and exits."""
    result = unittest.main(verbosity=2, exit=False).result
    if not result.wasSuccessful():
        sys.exit(1)
    if result.skipped:
        exit_as_skipped("; ".join(reason for _, reason in result.skipped))
    sys.exit(0)


def fetch(folder):
    sysroots.fetch("arm64", folder, ["busybox-static"], KERNEL)


def cross_build(folder):
    sysroot = folder / "sysroot"
    environment = dict(os.environ, MAKEFLAGS="", PKG_CONFIG_SYSROOT_DIR=str(sysroot))
    environment["PKG_CONFIG_LIBDIR"] = f"{sysroot}/usr/lib/{TRIPLET}/pkgconfig"
    compiler = run(SOURCE / ".ci/cross-compiler", f"{TRIPLET}-", sysroot).strip()
    run("make", "-s", f"-j{os.cpu_count()}", "guest-programs", f"BUILD={folder}/arm64",
        f"CC={compiler}", f"AR={TRIPLET}-ar", "WERROR=-Werror",
        cwd=SOURCE, env=environment)


def pack(folder):
    """Makes folder/initramfs."""
    root, sysroot = folder / "root", folder / "sysroot"
    shutil.rmtree(root, ignore_errors=True)
    for name in "bin", "dev", "etc", "lib", "proc", "sys", "tmp":
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    for library in sysroot.glob(f"**/lib/{TRIPLET}/*.so*"):
        if not (library.is_symlink() and library.suffix == ".so"):
            shutil.copy(library, root / "lib", follow_symlinks=False)
    fixtures = [path for path in (folder / "arm64/fixtures").rglob("*") if path.is_file()]
    for program in next(sysroot.glob("**/bin/busybox")), folder / "arm64/countertop", *fixtures:
        shutil.copy(program, root / "bin")
    (root / "etc/passwd").write_text("root::0:0::/tmp:/bin/sh\nnobody::65534:65534::/tmp:/bin/sh\n")
    (root / "etc/group").write_text("root::0:\nnogroup::65534:\n")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    run("cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", folder / "initramfs",
        input=names, cwd=root)


class Guest:
    """A running machine, which takes shell commands over its serial line."""

    def __init__(self, folder, cpus=2):
        # With -icount the PMU counts instructions, and each takes one nanosecond of guest time.
        self.qemu = subprocess.Popen(
            ["qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a57", "-smp", str(cpus),
             "-m", "512", "-nic", "none", "-icount", "shift=0,sleep=off", "-display", "none",
             "-monitor", "none", "-serial", "stdio", "-no-reboot", "-kernel", folder / "kernel",
             "-initrd", folder / "initramfs", "-append", "console=ttyAMA0 loglevel=1 panic=-1"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._await_result("the boot")

    def _await_result(self, what):
        text, deadline = b"", time.monotonic() + COMMAND_TIMEOUT_S
        while not (end := re.search(rb"<<(\d+)>>\r?\n$", text[-16:])):
            ready, _, _ = select.select([self.qemu.stdout], [], [], max(deadline - time.monotonic(), 0))
            more = self.qemu.stdout.read(65536) if ready else b""
            if not more or time.monotonic() > deadline:
                self.close()
                raise RuntimeError(f"the guest did not finish {what}:\n{text.decode(errors='replace')}")
            text += more
        out, _, err = text[: -len(end[0])].decode(errors="replace").partition("<<stderr>>")
        return Result(int(end[1]), out, err)

    def run(self, command):
        self.qemu.stdin.write(command.replace("\n", " ").encode() + b"\n")
        return self._await_result(command)

    def close(self):
        self.qemu.kill()
        self.qemu.communicate()
