"""Runs commands with the stand-in libcuda, whose settings are listed in driver/driver.h."""

import re
import subprocess
from pathlib import Path

import fresh_process

BUILD = Path(__file__).parents[2] / "build" / "sim" / "nvidia"
NVIDIA = {"KERMES_BACKEND": "nvidia", "LD_LIBRARY_PATH": str(BUILD / "stand-in")}


def run_jax(script, **variables):
    return fresh_process.run_jax(script, **NVIDIA | variables)


def assemble(ptx, target):
    """Has NVIDIA's ptxas assemble a file, and returns the bytes that each kernel spills."""
    command = [BUILD / "ptxas", "--verbose", f"--gpu-name={target}", "-o", "/dev/null", ptx]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "warning" not in done.stderr
    found = re.findall(r"properties for (\w+)\n.*?(\d+) bytes spill stores", done.stderr)
    return {kernel: int(spilled) for kernel, spilled in found}
