"""Runs commands on a machine of the test's choosing, whatever the suite itself runs under."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# Beside Python if it is installed there, and else on the path.
KERMES = Path(shutil.which(Path(sys.executable).with_name("kermes")) or shutil.which("kermes"))

without_a_card = pytest.mark.skipif(
    Path("/sys/module/amdgpu").exists(), reason="this machine may have a real card"
)


def run_fresh(*command, cards=None, **variables):
    """The only settings of Kermes and JAX are `variables`. `cards` are simulated."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("KERMES_", "JAX_", "HSA_", "LD_PRELOAD"))
    }
    inherited["KERMES_CACHE_DIR"] = "off"  # Tests leave nothing in the user's home.
    prefix = [KERMES, "sim", cards, "--"] if cards else []
    return subprocess.run(
        [*prefix, *command], env=inherited | variables, capture_output=True, text=True, timeout=300
    )
