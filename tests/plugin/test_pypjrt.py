"""Kermes under pypjrt, a client that knows nothing of it and has a newer header."""

import json
import sys
import textwrap

import pytest
from fresh_process import KERMES, run_fresh, without_a_card

PLUGIN = run_fresh(KERMES, "config", "--plugin-path").stdout.strip()

PROLOGUE = f"""
import array, json, pathlib, sys
import pypjrt

PLUGIN = {PLUGIN!r}
PROGRAM = '''
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
  %0 = stablehlo.multiply %x, %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}}'''

def report(client, executable):
    with client.device() as device, executable:
        values = array.array("f", [1, 2, 3, 4])
        with client.typed_buffer(pypjrt.typing.F32, values, [4], device) as x:
            with executable(x)[0] as y:
                print(json.dumps([device.kind.split()[0], list(array.array("f", y.to_host()))]))
"""
SQUARES = [1, 4, 9, 16]


def run_client(script, *arguments, **machine):
    return run_fresh(
        sys.executable, "-c", PROLOGUE + textwrap.dedent(script), *arguments, **machine
    )


@pytest.mark.parametrize(
    ("platform", "cards", "kind"), [("cpu", None, "host"), ("rocm", "gfx1100", "gfx1100")]
)
def test_a_program_runs_with_xlas_options(platform, cards, kind):
    script = """
    options = {"platform_name": sys.argv[1], "allocator": "bfc", "visible_devices": "0"}
    with pypjrt.Client.create(PLUGIN, options=pypjrt.Client.GPU_DEFAULTS | options) as client:
        report(client, client.compile(PROGRAM))
    """
    done = run_client(script, platform, cards=cards)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == [kind, SQUARES]


@without_a_card
def test_naming_a_card_does_not_get_the_host():
    done = run_client('pypjrt.Client.create(PLUGIN, options={"visible_devices": "0"})')
    assert "InvalidArgument" in done.stderr
    assert "no card 0" in done.stderr


def test_a_program_compiled_without_the_card_runs_on_it(tmp_path):
    compiling = """
    with pypjrt.Topology.create(pypjrt.Plugin(PLUGIN), "gfx942") as topology:
        pathlib.Path(sys.argv[1]).write_bytes(topology.compile(PROGRAM))
    """
    running = """
    with pypjrt.Client.create(PLUGIN) as client:
        report(client, client.deserialize_executable(pathlib.Path(sys.argv[1]).read_bytes()))
    """
    file = tmp_path / "square"
    assert run_client(compiling, file).stderr == ""
    done = run_client(running, file, cards="gfx942", KERMES_LOG="info", KERMES_CACHE_DIR="off")
    assert json.loads(done.stdout) == ["gfx942", SQUARES]
    assert "1 kernels (0 new)" in done.stderr


def test_its_conformance_probe_finds_no_failure():
    done = run_fresh(sys.executable, "-m", "pypjrt.conform", "-v", PLUGIN, KERMES_BACKEND="host")
    assert done.returncode == 0, done.stdout + done.stderr
