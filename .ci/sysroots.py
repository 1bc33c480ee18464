#!/usr/bin/env python3
"""Debian's libraries for another architecture, to cross-build against. Usage: sysroots.py ARCH FOLDER

They are fetched by an apt with state of its own, and only unpacked, so the host's package database
never hears of another architecture.
"""
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def libraries():
    """The development packages that the build asks for."""
    build = re.search(r'^build="([^"]*)"', Path(__file__).with_name("packages").read_text(), re.M)
    return [name for name in build[1].split() if name.endswith("-dev")]


def fetch(architecture, folder, extras=(), kernel=None):
    """Unpacks the packages into folder/sysroot, and a kernel package's image as folder/kernel."""
    wanted = libraries() + list(extras)
    stamp, apt, sysroot = folder / "fetched", folder / "apt", folder / "sysroot"
    if stamp.exists() and stamp.read_text().split() == wanted:
        return
    for stale in apt, sysroot:
        shutil.rmtree(stale, ignore_errors=True)
    for part in "lists/partial", "archives/partial":
        (apt / part).mkdir(parents=True)
    options = [
        "-qq",
        f"-oAPT::Architecture={architecture}",
        f"-oAPT::Architectures={architecture}",
        "-oAPT::Sandbox::User=" + run("id", "-un").strip(),
        "-oDebug::NoLocking=1",
        "-oDir::State::status=/dev/null",
        f"-oDir::State::Lists={apt}/lists",
        f"-oDir::Cache={apt}",
    ]
    run("apt-get", *options, "update")
    uris = run("apt-get", *options, "install", "--print-uris", "--no-install-recommends", *wanted)
    packages = [line.split()[1].split("_")[0] for line in uris.splitlines() if line.startswith("'")]
    if kernel:
        packages += re.findall(r"Depends: (linux-image\S+)", run("apt-cache", *options, "show", kernel))[:1]
    run("apt-get", *options, "download", *packages, cwd=apt)

    for package in apt.glob("*.deb"):
        is_kernel = package.name.startswith("linux-image")
        run("dpkg-deb", "-x", package, apt / "kernel" if is_kernel else sysroot)
    for image in apt.glob("kernel/boot/vmlinuz*"):
        shutil.copy(image, folder / "kernel")
    for link in sysroot.rglob("*.so"):
        if link.is_symlink() and (target := os.readlink(link)).startswith("/"):
            link.unlink()
            link.symlink_to(f"{sysroot}{target}")
    shutil.rmtree(apt)
    stamp.write_text("\n".join(wanted))


if __name__ == "__main__":
    fetch(sys.argv[1], Path(sys.argv[2]).resolve())
