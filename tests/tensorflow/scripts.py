"""Runs a script in a TensorFlow of its own."""

import sys

from fresh_process import run_fresh


def python(script, *arguments, **settings):
    """What it printed, and the lines that Kermes logged."""
    result = run_fresh(sys.executable, "-c", script, *arguments, **settings)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines(), [x for x in result.stderr.splitlines() if "kermes: " in x]
