"""Runs programs that are written as text, for the ops that JAX never sends to a plugin."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from fresh_process import KERMES
from harness import describe_difference, exactly
from jaxlib import _hlo
from jaxlib.mlir.dialects import stablehlo

in_both_formats = pytest.mark.parametrize("form", ["text", "bytecode"])


class RefusedError(Exception):
    pass


def serialized(program, form):
    """`program` is StableHLO's text, or for the form "hlo", XLA's."""
    if form == "hlo":
        return _hlo.hlo_module_from_text(program).as_serialized_hlo_module_proto()
    if form == "bytecode":
        return stablehlo.serialize_portable_artifact_str(program, "1.17.0")
    return program.encode()


def run_written(program, *arguments, form="text"):
    return run_serialized(serialized(program, form), *arguments)


def run_serialized(code, *arguments):
    """Through `kermes run`, which inherits this process's choice of device."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "program").write_bytes(code)
        inputs = [folder / f"{i}.npy" for i in range(len(arguments))]
        for path, argument in zip(inputs, arguments, strict=True):
            np.save(path, argument)
        command = [KERMES, "run", folder / "program", *inputs, "-o", folder]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        if done.returncode != 0:
            raise RefusedError(done.stderr)
        count = len(list(folder.glob("result_*.npy")))
        return [np.load(folder / f"result_{i}.npy") for i in range(count)]


def assert_results(results, expected, within=exactly):
    """`expected` names the results in their order. It is rounded to their types."""
    __tracebackhide__ = True
    complaints = []
    for result, (name, exact) in zip(results, expected.items(), strict=True):
        with np.errstate(all="ignore"):
            reference = np.asarray(exact).astype(result.dtype)
        if difference := describe_difference(result, reference, within):
            complaints.append(f"{name} {result.dtype}: {difference}")
    if complaints:
        pytest.fail("\n".join(complaints))
