"""Each library's program gives XLA:CPU's results: on the host, and at a small size on a card."""

import functools
import sys
from pathlib import Path

import numpy as np
import pytest
from fresh_process import run_fresh

PROGRAMS = Path(__file__).with_name("programs.py")

# The error that is allowed, as a share of each result's largest element. A sampler's mean is known
# only so far, and an adaptive solver's result only to its tolerance.
TOLERANCES = {
    "flax_and_orbax": 1e-4,
    "equinox": 1e-4,
    "diffrax": 1e-3,
    "numpyro": 1e-3,
    "blackjax": 1e-3,
    "mjx": 1e-3,
    "keras": 1e-4,
    "tokamax": 1e-4,
    "jax_finufft": 1e-4,
    "torchax": 1e-4,
}

MACHINES = {
    "host": ("full", {"KERMES_BACKEND": "host"}),
    "gfx1100": ("small", {"cards": "gfx1100", "NUMPYRO_PLATFORM": "rocm"}),
}


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    @functools.cache
    def run(name, *sizes, **machine):
        folder = tmp_path_factory.mktemp(name)
        # Orbax's cloud libraries would look for a metadata server.
        done = run_fresh(
            sys.executable, PROGRAMS, name, folder, *sizes, NO_GCE_CHECK="true", **machine
        )
        assert done.returncode == 0, done.stderr
        return {size: list(np.load(folder / f"{size}.npz").values()) for size in sizes}

    return run


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("name", TOLERANCES)
def test_it_gives_the_results_of_xla(run, name, machine):
    size, settings = MACHINES[machine]
    _, *expected = run(name, "small", "full", JAX_PLATFORMS="cpu")[size]
    kind, *actual = run(name, size, **settings)[size]
    assert str(kind).startswith(machine)
    for ours, theirs in zip(actual, expected, strict=True):
        assert np.isfinite(theirs).all()
        allowed = TOLERANCES[name] * abs(theirs).max()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=allowed, strict=True)
