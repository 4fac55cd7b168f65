"""The NVIDIA back end's runtime, with the stand-in libcuda."""

import pytest
from fresh_process import run_fresh
from stand_in import BUILD, NVIDIA, assemble, run_jax
from test_faults import TIMEOUT


def test_auto_leaves_the_driver_alone(tmp_path):
    calls = tmp_path / "calls"
    run_jax("jax.devices('kermes')", KERMES_BACKEND="auto", STAND_IN_CALLS=str(calls))
    assert not calls.exists()


@pytest.mark.parametrize("timeout", ["0", "600"])
def test_the_runtime_passes_its_unit_tests(timeout):
    done = run_fresh(BUILD.parents[1] / "tests" / "runtime_test", **NVIDIA, KERMES_TIMEOUT=timeout)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("machine", "direct"),
    [
        ({"STAND_IN_CARDS": "90,90"}, True),
        ({"STAND_IN_CARDS": "80,86", "KERMES_TIMEOUT": "600"}, True),
        ({"STAND_IN_CARDS": "90,80"}, False),
        ({"STAND_IN_CARDS": "90,90", "STAND_IN_PEERS": "0"}, False),
    ],
)
def test_cards_copy_directly_if_the_driver_gives_them_access(machine, direct, tmp_path):
    calls = tmp_path / "calls"
    command = BUILD.parents[1] / "tests" / "runtime_test", "--gtest_filter=Peers.*"
    done = run_fresh(*command, **NVIDIA, **machine, STAND_IN_CALLS=str(calls))
    assert done.returncode == 0, done.stdout + done.stderr
    assert ("cuMemcpyPeerAsync" in calls.read_text().split()) == direct


def test_two_cards_serve_many_threads_and_survive_running_out_of_memory():
    script = """
    from concurrent.futures import ThreadPoolExecutor

    cards = jax.devices()
    step = jax.jit(lambda x: x + 1, donate_argnums=0)

    def count(size):
        x = np.zeros(size, "int32")
        for i in range(20):
            x = step(jax.device_put(x, cards[(size + i // 5) % 2]))
        return set(np.asarray(x).tolist())

    assert list(ThreadPoolExecutor(4).map(count, range(100, 104))) == [{20}] * 4
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        jnp.ones(2**29 - 2**20)  # Less than the card has, but more than is free.
    with pytest.raises(jax.errors.JaxRuntimeError, match="RESOURCE_EXHAUSTED"):
        jnp.ones(2**29 - 2**26)  # Free, but it would leave the driver too little.

    # More than the pinned ring holds, while the card has yet to take any of it.
    arrays = [np.arange(size, dtype="int32") for size in (3, 2**20 + 1, 5, 3 * 2**20, 2**19)]
    for array, copy in zip(arrays, jax.device_put(arrays)):
        np.testing.assert_array_equal(copy, array)
    """
    run_jax(script, STAND_IN_CARDS="90,70")


def test_runs_after_the_first_are_graphs_with_their_own_addresses(tmp_path):
    script = """
    def program(np, repeat, x, y, z):
        def step(_, state):
            x, y, z, w = state
            return y, x, (np.roll(z, 1) * 3 + x.sum()).astype("int8"), np.roll(w, 2) + y.max()

        return repeat(0, 90, step, (x, y, z, x[:7]))

    def in_python(first, last, step, state):
        for i in range(first, last):
            state = step(i, state)
        return state

    compiled = jax.jit(lambda *arrays: program(jnp, jax.lax.fori_loop, *arrays))
    rng = np.random.default_rng(0)
    shapes = [(4100, "int32"), (4100, "int32"), (37, "int8")]  # Too large to loop in one kernel.
    inputs = [[rng.integers(0, 99, *shape[:1], dtype=shape[1]) for shape in shapes] for _ in "abc"]
    for arrays, results in zip(inputs, [compiled(*arrays) for arrays in inputs]):
        for result, expected in zip(results, program(np, in_python, *arrays), strict=True):
            np.testing.assert_array_equal(result, expected)
    """
    calls = tmp_path / "calls"
    run_jax(script, STAND_IN_CALLS=str(calls), STAND_IN_KEEP=str(tmp_path))
    names = calls.read_text().split()
    count = {name: sum(call.startswith(name) for call in names) for name in set(names)}
    assert count["cuGraphLaunch"] > count["cuGraphInstantiateWithFlags"] > 0
    assert count["cuGraphExecKernelNodeSetParams_v2"] > count["cuGraphAddKernelNode_v2"]
    assert count["cuLaunchKernel"] <= count["cuGraphAddKernelNode_v2"] + 20
    (copier,) = (path for path in tmp_path.glob("*.ptx") if "copy_bytes" in path.read_text())
    assert assemble(copier, "sm_90") == {"copy_bytes": 0}


def test_cubins_are_kept_and_a_damaged_one_is_made_again(tmp_path):
    def count_compiled():
        calls = tmp_path / "calls"
        script = "assert jax.jit(jnp.negative)(np.arange(3)).tolist() == [0, -1, -2]"
        run_jax(script, STAND_IN_CALLS=str(calls), KERMES_CACHE_DIR=str(tmp_path / "cache"))
        return calls.read_text().count("cuLinkComplete")

    assert [count_compiled(), count_compiled()] == [1, 0]
    files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    (cubin,) = (path for path in files if b"\x7fELF" in path.read_bytes())
    cubin.write_bytes(cubin.read_bytes().replace(b"neg.", b"abs."))
    assert count_compiled() == 1


@pytest.mark.parametrize("reason", ["no_room", "unsupported"])
def test_a_graph_that_cannot_be_made_is_run_kernel_by_kernel(tmp_path, reason):
    script = """
    roll = jax.jit(lambda x: jax.lax.fori_loop(0, 6, lambda _, x: jnp.roll(x, 1), x))
    x = np.arange(4100, dtype="int32")
    for _ in range(4):
        np.testing.assert_array_equal(roll(x), np.roll(x, 6))
    """
    run_jax(script, STAND_IN_GRAPHS=reason, STAND_IN_CALLS=str(tmp_path / "calls"))
    assert (tmp_path / "calls").read_text().count("cuGraphInstantiate") == 1


@pytest.mark.parametrize(
    ("machine", "error"),
    [
        ({"STAND_IN_FAULT": "rows"}, "card 0 stopped.*CUDA_ERROR_ILLEGAL_ADDRESS"),
        ({"STAND_IN_HANG": "rows", "KERMES_TIMEOUT": TIMEOUT}, "DEADLINE_EXCEEDED.*KERMES_TIMEOUT"),
    ],
    ids=["fault", "timeout"],
)
def test_a_failure_is_an_error_that_ends_the_use_of_one_card(machine, error):
    script = f"""
    @jax.jit
    def many_launches(x):
        return jax.lax.fori_loop(0, 2000, lambda _, x: jnp.roll(x, 1) + x.sum(), x)

    earlier = jax.device_put(np.ones(3)).block_until_ready()
    for function in (many_launches, jnp.negative):
        with pytest.raises(Exception, match="{error}"):
            np.asarray(function(np.ones(2**15, "float32")))
    with pytest.raises(Exception, match="{error}"):
        np.asarray(jax.device_put(earlier, jax.devices()[1]))
    assert jnp.negative(jax.device_put(2, jax.devices()[1])) == -2
    """
    run_jax(script, STAND_IN_CARDS="80,80", **machine)


def test_exit_does_not_wait_for_an_endless_program():
    script = """
    from waiting import wait_until_computing
    endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] < 2, jnp.sin, x))
    x = jnp.zeros(8) + 1  # Loading code later would have to vie with the loop for the stand-in.
    result = endless(x) + 1
    wait_until_computing()
    assert not result.is_ready()
    """
    assert run_jax(script).stderr == ""
