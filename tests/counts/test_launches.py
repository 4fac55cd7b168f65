"""How launches reach a simulated AMD card: in batches, with barrier bits only where needed."""

import re
import sys
import textwrap

import pytest
from fresh_process import KERMES, run_fresh

PRELUDE = """
import sys, jax, jax.numpy as jnp, numpy as np
from sim_stats import Stats

stats = Stats(sys.argv[1])

def measure(name, function, *arguments):
    stats.total()
    print("begin", name, file=sys.stderr, flush=True)
    results = jax.block_until_ready(function(*arguments))
    counts = stats.total()
    print("end", counts["launches"], counts["barrier_bits"], file=sys.stderr)
    return results

def check(name, function, reference, shapes):
    compiled = jax.jit(function)
    for run in range(3):
        rng = np.random.default_rng(run)
        arrays = [rng.integers(-9, 9, shape, dtype="int32") for shape in shapes]
        on_card = jax.block_until_ready(jax.device_put(arrays))
        results = measure(name, compiled, *on_card)
        for result, expected in zip(results, reference(*arrays), strict=True):
            np.testing.assert_array_equal(result, expected)
"""

PROGRAMS = """
    def apart(*xs):
        return [x @ x for x in xs]

    def chain(x):
        y = x
        for _ in range(8):
            y = y @ x
        return [y]

    # Branches of unequal length, whose temporaries take each other's place.
    def branches(x, y):
        results = []
        for length in (4, 1, 3, 2):
            z = x * length
            for _ in range(length):
                z = z @ y
            results.append(z @ x)
        return results

    def step(_, state):
        x, y, z = state
        return y, x @ z, z

    def in_python(*state):
        for i in range(600):
            state = step(i, state)
        return state

    check("apart", apart, apart, [(8, 8)] * 8)
    check("chain", chain, chain, [(8, 8)])
    check("branches", branches, branches, [(8, 8)] * 2)
    loop = lambda *state: jax.lax.fori_loop(0, 600, step, state)
    check("loop", loop, in_python, [(8, 32), (8, 32), (32, 32)])  # Too large for one kernel.
"""


@pytest.fixture(scope="module", params=["gfx1100 --set seed=1", "gfx942 --set seed=2", "gfx1201"])
def counts(request, tmp_path_factory):
    """For the last run of each program, whose every run gave the right results."""
    stats = tmp_path_factory.mktemp("launches") / "stats.json"
    sim = [KERMES, "sim", *request.param.split(), "--stats", stats, "--"]
    script = PRELUDE + textwrap.dedent(PROGRAMS)
    done = run_fresh(*sim, sys.executable, "-c", script, stats, KERMES_LOG="debug")
    assert done.returncode == 0, done.stderr[-2000:]
    # The simulator polls the doorbell, and so may see several rings as one. The log has them all.
    runs = re.findall(r"^begin (\w+)$(.*?)^end (\d+) (\d+)$", done.stderr, re.DOTALL | re.MULTILINE)
    return {
        name: {"launches": int(launches), "barriers": int(bits), "doorbells": log.count("doorbell")}
        for name, log, launches, bits in runs
    }


def test_independent_kernels_share_a_barrier_and_a_doorbell(counts):
    # The other doorbell is for the packet that signals the end of the run.
    assert counts["apart"] == {"launches": 8, "barriers": 1, "doorbells": 2}


def test_each_kernel_of_a_chain_waits(counts):
    assert counts["chain"] == {"launches": 8, "barriers": 8, "doorbells": 2}


def test_branches_overlap_where_their_memory_does_not(counts):
    assert 5 <= counts["branches"]["barriers"] < counts["branches"]["launches"]


def test_a_counted_loop_goes_in_large_batches(counts):
    """Waiting for the host would take a doorbell for each trip."""
    assert counts["loop"]["launches"] >= 600
    assert counts["loop"]["doorbells"] <= 5 + counts["loop"]["launches"] // 100
