"""The host's use of SciPy's LAPACK. tests/ops checks its results, with it and without."""

import sys

from fresh_process import run_fresh, run_jax

HOST = {"JAX_PLATFORMS": "kermes", "KERMES_BACKEND": "host"}

STORE = """
import pickle, sys
from jax.experimental import serialize_executable
a = np.diag(np.arange(12, 0, -1, dtype="float32"))
compiled = jax.jit(jnp.linalg.eigvalsh).lower(a).compile()
with open({path!r}, "wb") as file:
    pickle.dump(serialize_executable.serialize(compiled), file)
assert "scipy" not in sys.modules
"""
LOAD = """import pickle, sys, numpy as np
from jax.experimental import serialize_executable
compiled = serialize_executable.deserialize_and_load(*pickle.load(open(sys.argv[1], "rb")))
print(compiled(np.diag(np.arange(12, 0, -1, dtype="float32"))).astype(int).tolist())"""


def test_an_executable_loads_with_the_library_and_without(tmp_path):
    path = tmp_path / "executable"
    stored = run_jax(STORE.format(path=str(path)), **HOST, KERMES_LOG="info")
    assert "factorisations use OpenBLAS" in stored.stderr
    for library, said in [
        ("", "factorisations use OpenBLAS"),
        ("libm.so.6", "do not use libm.so.6: it has no openblas"),
    ]:
        settings = HOST | {"KERMES_LOG": "info", "KERMES_LAPACK": library}
        done = run_fresh(sys.executable, "-c", LOAD, path, **settings)
        assert done.stdout == f"{list(range(1, 13))}\n", done.stderr
        assert said in done.stderr
        assert ("(0 new)" in done.stderr) == (not library)


def test_scipy_keeps_its_threads_and_exit_waits_for_a_call():
    run_jax(
        """
        import ctypes
        from kermes._linalg import create_options
        library = ctypes.CDLL(create_options()["lapack"])
        library.scipy_openblas_set_num_threads(3)
        a = jnp.eye(400) + 1
        jnp.linalg.svd(a)[0].block_until_ready()
        assert library.scipy_openblas_get_num_threads() == 3
        unfinished = [jnp.linalg.svd(a) for _ in range(50)]
        """,
        **HOST,
    )


def test_a_fork_does_not_stop_a_call_on_the_library_s_threads():
    run_jax(
        """
        import os, time
        a = jnp.asarray(np.random.default_rng(0).standard_normal((800, 800)))
        values = jax.jit(jnp.linalg.eigvalsh)
        expected = np.asarray(values(a))
        for delay in 0.002, 0.005, 0.01:
            pending = values(a)
            time.sleep(delay)
            if (child := os.fork()) == 0:
                os._exit(0)
            os.waitpid(child, 0)
            np.testing.assert_array_equal(pending, expected)
        """,
        **HOST,
    )


def test_a_child_of_a_closed_client_calls_the_library():
    run_jax(
        """
        import gc, os, signal
        from jax.extend.backend import clear_backends

        def last_root():
            return float(jnp.linalg.cholesky(4 * np.eye(100, dtype="float32"))[-1, -1])

        assert last_root() == 2
        clear_backends()
        gc.collect()
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit(last_root() != 2)
        assert os.waitpid(child, 0)[1] == 0
        """,
        **HOST,
    )
