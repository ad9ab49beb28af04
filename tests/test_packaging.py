"""lazyt as a user installs it: from a wheel and from a git URL, into an environment outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]
# Where each source folder is installed.
SOURCES = {"lazyt": "lazyt", "ir": "lazyt/ir", "backends": "lazyt/backends"}

PROGRAM = """
import lazyt
print(lazyt.__file__)
print((lazyt.arange(4) * 2 + 1).sum().item())
"""


def run(*command, cwd, **variables):
    # A git hook's variables would point git at the checkout, and PYTHONPATH could point Python there.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "PYTHON"))}
    result = subprocess.run(command, cwd=cwd, env=inherited | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@dataclass
class Installation:
    scripts: Path
    site_packages: Path
    added: set[str]

    def run(self, script, *arguments, cwd):
        return run(self.scripts / script, *arguments, cwd=cwd, LAZYT_CACHE_DIR=str(cwd / "cache"))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository whose one commit is the working tree, so that uncommitted work is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    leftovers = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    shutil.copytree(CHECKOUT, folder, symlinks=True, ignore=leftovers, dirs_exist_ok=True)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        run(*git, *command, cwd=folder, GIT_CONFIG_GLOBAL=os.devnull)
    return folder


@pytest.fixture(scope="module", params=["wheel", "git URL"])
def installation(request, repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installation")
    if request.param == "wheel":
        # This builds the wheel from a source archive, which must therefore be complete too.
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository, cwd=folder)
        (requirement,) = folder.glob("*.whl")
    else:
        requirement = f"git+{repository.as_uri()}"

    prefix = folder / "venv"
    venv.create(prefix, symlinks=True)
    paths = sysconfig.get_paths("venv", vars={"base": prefix, "platbase": prefix})
    scripts, site_packages = Path(paths["scripts"]), Path(paths["purelib"])
    # Borrow pip and the dependencies instead of downloading them. Python does not run the .pth files of a
    # folder added this way, so the editable install of lazyt stays out of reach.
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    before = set(os.listdir(site_packages))
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", "--no-compile"]
    run(scripts / "python", "-m", "pip", "install", *offline, requirement, cwd=folder)
    return Installation(scripts, site_packages, set(os.listdir(site_packages)) - before)


def python_files(folder):
    """The .py files under `folder`, relative to it. os.walk does not follow the links in lazyt/."""
    return {
        Path(parent, name).relative_to(folder)
        for parent, _, names in os.walk(folder)
        for name in names
        if name.endswith(".py")
    }


def test_every_source_file_is_installed(installation, repository):
    expected = {target / path for name, target in SOURCES.items() for path in python_files(repository / name)}
    assert python_files(installation.site_packages) == expected, "list each package in pyproject.toml"


def test_lazyt_is_the_only_importable_name_added(installation):
    assert {name for name in installation.added if not name.endswith(".dist-info")} == {"lazyt"}


def test_type_information_is_installed(installation):
    assert (installation.site_packages / "lazyt" / "py.typed").is_file()


def test_a_program_runs_beside_its_own_ir_and_backends_modules(installation, tmp_path):
    for name in ("ir", "backends"):
        (tmp_path / f"{name}.py").write_text(f"raise SystemExit('lazyt imported a foreign {name}.py')")
    (tmp_path / "program.py").write_text(PROGRAM)
    origin, result = installation.run("python", "program.py", cwd=tmp_path).splitlines()
    assert Path(origin).is_relative_to(installation.site_packages)
    assert result == "16"


def test_the_demo_runs(installation, tmp_path):
    assert "kernel" in installation.run("lazyt", "demo", cwd=tmp_path).lower()
