"""PyTorch takes and gives arrays, and XProf reads a trace."""

import json

import pytest
from fresh_process import run_jax

MACHINES = pytest.mark.parametrize(
    "machine", [{"KERMES_BACKEND": "host"}, {"cards": "gfx1100"}], ids=["host", "gfx1100"]
)


@MACHINES
def test_dlpack_goes_both_ways_with_pytorch(machine):
    script = """
    import torch
    (device,) = jax.devices("kermes")
    for dtype in (torch.bool, torch.int32, torch.bfloat16, torch.float32, torch.complex64):
        tensor = torch.arange(6).reshape(2, 3).to(dtype).T
        array = jnp.from_dlpack(tensor, device=device)
        assert array.device == device and array.tolist() == tensor.tolist()
        back = torch.from_dlpack(array)
        assert back.dtype == dtype and torch.equal(back, tensor)
        back.zero_()
        assert array.tolist() == jnp.copy(array).tolist() == tensor.tolist()
    """
    run_jax(script, **machine)


def test_xprof_reads_a_cards_trace(tmp_path):
    from xprof.convert.raw_to_tool_data import xspace_to_tool_data

    script = f"""
    step, x = jax.jit(lambda x: jnp.tanh(x @ x)), np.ones((64, 64), "float32")
    with jax.profiler.trace({str(tmp_path)!r}):
        np.asarray(step(x))
    """
    run_jax(script, cards="gfx1100")
    paths = list(map(str, tmp_path.rglob("*.xplane.pb")))
    kernels, trace = (
        xspace_to_tool_data(paths, tool, {})[0] for tool in ("kernel_stats", "trace_viewer")
    )
    assert "contraction_0" in str(kernels)
    events = json.loads(trace)["traceEvents"]
    assert {"MemcpyH2D", "MemcpyD2H"} <= {event.get("name") for event in events}
    products = [event["args"] for event in events if event.get("name") == "contraction_0"]
    assert any(stats.get("source", "").startswith("<string>:") for stats in products)
