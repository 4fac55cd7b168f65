"""What jax.profiler sees of the devices."""

import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fresh_process import run_fresh
from stand_in import NVIDIA


def step(x):
    return jax.lax.fori_loop(0, 3, lambda _, x: jnp.tanh(x @ x), x).sum(0)


def trace_and_check(folder):
    """The program is compiled, and has run, before the trace starts."""
    mesh = jax.sharding.Mesh(jax.devices(), "i")
    rows = jax.NamedSharding(mesh, jax.P("i"))
    run, x = jax.jit(step), np.full((128, 128), 1e-2, "float32")
    expected = np.asarray(run(jax.device_put(x, rows)))
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    for attempt in "ab":
        started = time.time_ns()
        with jax.profiler.trace(folder / attempt, profiler_options=options):
            for _ in range(2):
                result = jax.block_until_ready(run(jax.device_put(x, rows)))
            np.testing.assert_array_equal(result, expected)
        check_trace(folder / attempt, time.time_ns() - started)


def check_trace(folder, nanoseconds):
    (path,) = folder.rglob("*.xplane.pb")
    planes = jax.profiler.ProfileData.from_file(str(path)).planes
    planes = [plane for plane in planes if plane.name.startswith("/device:")]
    assert len(planes) == jax.device_count()
    for plane in planes:
        assert ("GPU" in plane.name) == (jax.default_backend() == "gpu")
        lines = {line.name.partition("(")[2][:-1]: list(line.events) for line in plane.lines}
        assert len(lines["MemcpyH2D"]) == 2
        assert ("Collectives" in lines) == (len(planes) > 1)
        for events in lines.values():
            assert all(a.end_ns <= b.start_ns for a, b in pairwise(events))
            assert events[0].start_ns >= 0 and events[-1].end_ns < nanoseconds
        products = [dict(e.stats) for e in lines["Compute"] if e.name.startswith("contraction")]
        line = step.__code__.co_firstlineno + 1
        places = Counter((stats["hlo_module"], stats["source"]) for stats in products)
        assert places == {("jit_step", f"{__file__}:{line}"): 6}


@pytest.mark.parametrize(
    "machine",
    [{"KERMES_BACKEND": "host", "KERMES_HOST_DEVICES": "2"}, {"cards": "gfx942:2"}, NVIDIA],
    ids=["host", "amd", "nvidia"],
)
def test_a_trace_has_kernels_copies_and_collectives(machine, tmp_path):
    done = run_fresh(sys.executable, __file__, tmp_path, **machine)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    trace_and_check(Path(sys.argv[1]))
