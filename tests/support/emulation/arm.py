"""Unpacks an arm64 Python, with lazyt's dependencies, into a folder. It needs apt, but not root."""

import subprocess
import sys
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).parents[3]


def python(folder):
    """The root of the arm64 system, and its interpreter."""
    root, done = folder / "root", folder / "pyproject.toml"
    project = (CHECKOUT / "pyproject.toml").read_text()
    if not done.exists() or done.read_text() != project:
        _unpack_packages(folder / "apt", root)
        _install_wheels(root, tomllib.loads(project)["project"]["dependencies"])
        done.write_text(project)
    return root, root / "usr/bin/python3"


def _unpack_packages(state, root):
    for each in (state / "lists/partial", state / "archives/partial", root):
        each.mkdir(parents=True, exist_ok=True)
    (state / "status").touch()  # with nothing installed, apt fetches every dependency
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
    }
    apt = ["apt-get", "-qq", *[f"--option={name}={value}" for name, value in settings.items()]]
    subprocess.run([*apt, "update"], check=True)
    wanted = ["python3", "libstdc++6"]
    subprocess.run([*apt, "install", "--download-only", "--no-install-recommends", *wanted], check=True)
    for package in (state / "archives").glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, root], check=True)
    if not (root / "lib").exists():  # newer releases leave this link to their installer
        (root / "lib").symlink_to("usr/lib")


def _install_wheels(root, requirements):
    version = (root / "usr/bin/python3").resolve().name.removeprefix("python")
    platforms = [f"--platform=manylinux_2_{glibc}_aarch64" for glibc in range(17, 29)]
    place = root / "usr/lib/python3/dist-packages"
    options = [f"--target={place}", f"--python-version={version}", "--only-binary=:all:", *platforms]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--no-compile"]
    subprocess.run([*pip, *options, *requirements], check=True)
