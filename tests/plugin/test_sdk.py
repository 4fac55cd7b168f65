"""The archive that `make sdk` gives, used as by someone who has nothing else."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(sys.executable).parent
RESULT = "result: 321 654"


def output_of(*command, **arguments):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def toolchain(name):
    return Path(output_of(sys.executable, ROOT / "tools/toolchain.py", name)) / "bin"


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdk")
    output_of(TOOLS / "cpack", "--config", ROOT / "build/CPackConfig.cmake", "-B", folder / "dist")
    (archive,) = folder.glob("dist/kermes-sdk-*.tar.gz")
    output_of("tar", "-xf", archive, "-C", folder)
    shutil.rmtree(folder / "dist")
    (unpacked,) = folder.iterdir()
    yield unpacked.rename(folder / "moved")
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def compiler():
    return shutil.which("cc") or toolchain("build") / "x86_64-conda-linux-gnu-gcc"


def build_with_pkg_config(sdk, compiler, folder):
    query = [toolchain("pkg-config") / "pkg-config", "--cflags", "--libs", "kermes"]
    flags = output_of(*query, env=os.environ | {"PKG_CONFIG_PATH": str(sdk / "lib/pkgconfig")})
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror"]
    source = sdk / "examples/c/hello.c"
    output_of(compiler, *strict, source, *shlex.split(flags), "-o", folder / "hello")


def build_with_cmake(sdk, compiler, folder):
    settings = {"PREFIX_PATH": sdk, "C_COMPILER": compiler, "MAKE_PROGRAM": TOOLS / "ninja"}
    defines = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    output_of(TOOLS / "cmake", "-G", "Ninja", "-S", sdk / "examples/c", "-B", folder, *defines)
    output_of(TOOLS / "cmake", "--build", folder)


@pytest.fixture(scope="module", params=[build_with_pkg_config, build_with_cmake])
def hello(request, sdk, compiler, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hello")
    request.param(sdk, compiler, folder)
    return folder / "hello"


def run_bare(sdk, *command):
    """With no variable but a path on which there is only the archive's command."""
    environment = {"PATH": str(sdk / "bin")}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def test_the_example_runs_on_the_host(sdk, hello):
    done = run_bare(sdk, hello, "backend=host")
    assert (done.returncode, done.stderr) == (0, "")
    device, result = done.stdout.splitlines()
    assert (device.split()[1], result) == ("host", RESULT)


def test_the_example_runs_on_a_simulated_card(sdk, hello):
    done = run_bare(sdk, "kermes", "sim", "gfx1100", "--", hello, sdk / "lib/libkermes.so")
    assert (done.returncode, done.stderr) == (0, "")
    device, result = done.stdout.splitlines()
    assert (device.split()[1], result) == ("gfx1100", RESULT)


def test_a_card_that_is_not_there_gets_the_list_of_cards(sdk, hello):
    done = run_bare(sdk, "kermes", "sim", "gfx1100,gfx942", "--", hello, "visible_devices=2")
    assert done.returncode == 1
    assert all(part in done.stderr for part in ("no card 2", "0 (gfx1100), 1 (gfx942)"))


def test_the_archive_brings_its_own_rocr_and_the_licences(sdk):
    done = run_bare(sdk, "kermes", "sim", "gfx1100", "--", "kermes", "doctor")
    assert f"{sdk}/lib/rocr/" in done.stdout
    carried = ("LICENSE", "licenses/rocr-runtime", "licenses/asio")
    assert all((sdk / name).exists() for name in carried)
