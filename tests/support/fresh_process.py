"""Runs commands on a machine of the test's choosing, whatever the suite itself runs under."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

# Beside Python if it is installed there, and else on the path.
KERMES = Path(shutil.which(Path(sys.executable).with_name("kermes")) or shutil.which("kermes"))

without_a_card = pytest.mark.skipif(
    Path("/sys/module/amdgpu").exists(), reason="this machine may have a real card"
)


def toolchain(name):
    """The prefix of one of the sets of tools/toolchain.py, which is fetched if need be."""
    fetcher = Path(__file__).parents[2] / "tools" / "toolchain.py"
    return Path(subprocess.check_output([sys.executable, fetcher, name], text=True).strip())


def distribution(folder, name, version, entry_points="", **modules):
    """Installs a made-up package in `folder`, for PYTHONPATH."""
    record = folder / f"{name.replace('-', '_')}-{version}.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (record / "entry_points.txt").write_text(entry_points)
    for module, source in modules.items():
        (folder / f"{module}.py").write_text(source)


def newer_rocr(folder):
    """Installs a stand-in for AMD's rocm-sdk-core in `folder`, and returns its ROCr.

    No ROCr 7 can be had for glibc 2.28, so this is the bundled one with the word by which Kermes
    tells them apart. Its save area is still too small for gfx1151, so the driver must not check.
    """
    bundled = Path(__file__).parents[2] / "build" / "native" / "lib" / "rocr"
    library = shutil.copytree(bundled, folder / "_rocm_sdk_core" / "lib") / "libhsa-runtime64.so.1"
    with library.open("ab") as file:
        file.write(b"cwsr_size\0")
    return library


def run_jax(script, **machine):
    """The script must succeed."""
    code = "import jax, jax.numpy as jnp, numpy as np, pytest\n" + textwrap.dedent(script)
    done = run_fresh(sys.executable, "-c", code, **machine)
    assert done.returncode == 0, done.stderr
    return done


def run_fresh(*command, **machine):
    return subprocess.run(**fresh(*command, **machine), capture_output=True, timeout=900)


def fresh(*command, cards=None, **variables):
    """Arguments for subprocess. The only settings of Kermes and JAX are `variables`.

    `cards` are simulated, with any settings after them: "gfx1100:2 kfd=missing".
    """
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("KERMES_", "JAX_", "HSA_", "ROCR_", "HIP_", "LD_PRELOAD"))
    }
    inherited["KERMES_CACHE_DIR"] = "off"  # Tests leave nothing in the user's home.
    # For a test's file that is run as a script, and imports this one.
    inherited["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
    )
    prefix = [KERMES, "sim", *cards.replace(" ", " --set ").split(), "--"] if cards else []
    return {"args": [*prefix, *command], "env": inherited | variables, "text": True}
