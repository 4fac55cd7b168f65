"""JAX's features beyond computing: callbacks, serialisation, memories, and what cannot work."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.extend.mlir
import jax.numpy as jnp
import numpy as np
import pytest
from fresh_process import KERMES, run_fresh
from jax import lax
from jax.experimental import checkify, io_callback, serialize_executable
from jax.extend.mlir.dialects import stablehlo
from jax.sharding import PartitionSpec
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.usefixtures("device")

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def run_python(code, **settings):
    result = run_fresh(sys.executable, "-c", f"import jax; {code}", **settings)
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float32", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 2)])
def test_callback_takes_and_gives_arrays(dtype, shape):
    x = np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(jnp.dtype(dtype))

    def swap(a, b):
        return np.flip(b), a

    first, second = jax.jit(lambda x: jax.pure_callback(swap, (x, X), X + 1, x))(x)
    assert_array_equal(np.asarray(first), np.flip(x), strict=True)
    assert_array_equal(second, X + 1)


def test_callbacks_keep_their_order_in_loops_and_branches():
    seen = []

    def note(label, value):
        io_callback(lambda value: seen.append((label, int(value))), None, value, ordered=True)

    def step(i):
        lax.cond(i % 2 == 0, lambda: note("even", i), lambda: note("odd", -i))
        return i + 1

    @jax.jit
    def run(n):
        note("start", n)
        lax.while_loop(lambda i: i < n, step, 0)
        lax.fori_loop(0, 2, lambda i, _: note("counted", i), None)

    run(2)
    run(0)
    counted = [("counted", 0), ("counted", 1)]
    assert seen == [("start", 2), ("even", 0), ("odd", -1), *counted, ("start", 0), *counted]


@pytest.mark.parametrize("limit", [0, 1, 3])
def test_callback_in_the_condition_of_a_counted_loop_runs(limit):
    seen = []

    def condition(i):
        jax.debug.callback(lambda i: seen.append(int(i)), i)
        return i < limit

    jax.jit(lambda: lax.while_loop(condition, lambda i: i + 1, 0))()
    assert seen == list(range(limit + 1))


def test_callback_may_use_the_device_from_any_thread(device):
    def double(x):
        return np.asarray(jax.jit(lambda x: jnp.cumsum(x * 0) + 2 * x)(jax.device_put(x, device)))

    def elsewhere(x):
        with ThreadPoolExecutor() as pool:
            return pool.submit(double, x).result()

    def nested(x):
        return jax.jit(lambda x: jax.pure_callback(elsewhere, x, x))(jax.device_put(x, device))

    @jax.jit
    def run(x):
        held = lax.sort(-x)  # A temporary that must outlive the callback.
        return jax.pure_callback(nested, x, held) + held

    x = np.arange(100, dtype=np.float32)
    assert_array_equal(run(x), 3 * np.sort(-x))


def test_callback_that_raises_fails_only_its_own_call():
    def picky(x):
        if x < 0:
            raise ValueError("not a negative one")
        return x

    run = jax.jit(lambda x: io_callback(picky, x, x, ordered=True))
    with pytest.raises(jax.errors.JaxRuntimeError, match="not a negative one"):
        run(-1.0)
    assert run(2.0) == 2
    jax.effects_barrier()


def test_checkify_reports_a_failed_check():
    def root(x):
        checkify.check(x >= 0, "{x} has no root", x=x)
        return jnp.sqrt(x)

    checked = jax.jit(checkify.checkify(root))
    assert checked(4.0)[0].get() is None
    assert "-4.0 has no root" in checked(-4.0)[0].get()


@pytest.mark.parametrize("kind", ["pinned_host", "unpinned_host"])
def test_host_memory_holds_arguments_and_results(device, kind):
    on_host = jax.device_put(X, device).sharding.with_memory_kind(kind)
    on_device = on_host.with_memory_kind("device")
    x = jax.device_put(X, on_host)
    run = jax.jit(
        lambda x: (jax.device_put(x, on_device) + 1,) * 2, out_shardings=(on_host, on_device)
    )
    kept, near = run(x)
    moved = jax.device_put(kept, on_device)
    kinds = [array.sharding.memory_kind for array in (x, kept, near, moved)]
    assert kinds == [kind, kind, "device", "device"]
    for array in (kept, near, moved):
        assert_array_equal(array, X + 1)


def test_host_memory_takes_none_of_a_cards():
    code = """import numpy; device, = jax.devices("gpu")
to = jax.sharding.SingleDeviceSharding(device, memory_kind="pinned_host")
x = jax.device_put(numpy.ones(1000), to).block_until_ready()
print(device.platform, device.memory_stats()["peak_bytes_in_use"])"""
    assert run_python(code, cards="gfx1100").stdout.split() == ["gpu", "0"]


def test_the_same_on_a_card():
    selection = "(test_callback or holds_arguments) and not (bool or int8 or bfloat16)"
    command = ["-m", "pytest", "-q", __file__, "--device-kind=gfx1100", "-k", selection]
    result = run_fresh(sys.executable, *command, cards="gfx1100", KERMES_ALLOCATOR="platform")
    assert result.returncode == 0, result.stdout + result.stderr


def test_kermes_alone_prints_and_the_host_is_no_gpu():
    code = """jax.jit(lambda x: jax.debug.print("x is {}", x))(3)
try: jax.devices("gpu")
except RuntimeError: print(jax.default_backend())"""
    result = run_python(code, JAX_PLATFORMS="kermes", KERMES_BACKEND="host")
    assert (result.stdout, result.stderr) == ("x is 3\ncpu\n", "")


def test_the_persistent_cache_is_written_and_read(tmp_path):
    code = """jax.monitoring.register_event_listener(lambda event, **_: print(event))
print(jax.jit(lambda x: x * 7)(6))"""
    settings = {
        "JAX_PLATFORMS": "kermes",
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "JAX_RAISE_PERSISTENT_CACHE_ERRORS": "1",
    }
    for event in ("cache_misses", "cache_hits"):
        assert f"{event}\n42\n" in run_python(code, **settings).stdout


def test_an_executable_survives_serialisation():
    compiled = jax.jit(lambda x: {"y": x @ x.T}).lower(X).compile()
    stored = pickle.dumps(serialize_executable.serialize(compiled))
    loaded = serialize_executable.deserialize_and_load(*pickle.loads(stored))
    assert_array_equal(loaded(X)["y"], X @ X.T)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"Kermes executable", b"Hermes executable", "Kermes did not write it"),
        (b"executable\n\x08\x02", b"executable\n\x08\x03", "format is version 3"),
        (b"add_v1", b"and_v1", "checksum is wrong"),
    ],
)
def test_a_changed_executable_is_refused(old, new, message):
    stored, *trees = serialize_executable.serialize(jax.jit(lambda x: x + x).lower(X).compile())
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        serialize_executable.deserialize_and_load(stored.replace(old, new), *trees)


def test_an_exported_function_runs_at_any_size():
    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), np.float32)
    exported = jax.export.export(jax.jit(lambda x: x.sum(0) / x.shape[0]))(rows)
    assert exported.platforms == ("kermes",)
    assert_array_equal(exported.call(X), X.mean(0))


def test_bytecode_of_jaxlibs_own_version_is_read(tmp_path):
    def function(x):
        hinted = jax.ffi.ffi_call("Sharding", jax.ShapeDtypeStruct(x.shape, x.dtype))(x)
        return jnp.exp2(x) + jnp.log2(lax.top_k(hinted + 1, 3)[0]) @ jnp.eye(3)

    text = jax.jit(function).lower(X).as_text()
    program, x = tmp_path / "program.mlirbc", tmp_path / "x.npy"
    version = stablehlo.get_current_version()
    program.write_bytes(jax.extend.mlir.serialize_portable_artifact(text, version))
    np.save(x, X)
    result = run_fresh(KERMES, "run", program, x, "-o", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    (output,) = (tmp_path / "out").iterdir()
    np.testing.assert_allclose(np.load(output), 2**X + np.log2(X[:, ::-1] + 1), rtol=1e-6)


def test_fma_rounds_once(tmp_path):
    # The product is 2^-24 - 2^-70. Rounded first to f64, the sum would be a tie, and go up.
    program = tmp_path / "fma.mlir"
    program.write_text("""func.func @main() {
      %a = stablehlo.constant dense<[0x3F800001, 0xBF800001, 0x7F800000]> : tensor<3xf32>
      %b = stablehlo.constant dense<0x337FFFFE> : tensor<3xf32>
      %c = stablehlo.fma %a, %b, %a : tensor<3xf32>
      check.expect_eq %c, %a : tensor<3xf32>
      func.return
    }""")
    result = run_fresh(KERMES, "check", program)
    assert result.returncode == 0, result.stdout + result.stderr


def test_analyses():
    compiled = jax.jit(lambda x, y: (x @ y.T) @ x, donate_argnums=1).lower(X, X).compile()
    memory = compiled.memory_analysis()
    assert (memory.argument_size_in_bytes, memory.output_size_in_bytes) == (48, 24)
    assert memory.alias_size_in_bytes == 24
    costs = compiled.cost_analysis()
    assert costs["flops"] >= 2 * 2 * 12 - 10  # A sum of so few terms may not start from zero.
    assert costs["bytes accessed"] >= 48 + 24
    assert costs["peak_memory_bytes"] == 48 + memory.temp_size_in_bytes


def test_collectives_over_one_device(device):
    def exchange(x):
        moved = lax.ppermute(x, "i", [(0, 0)]) + lax.ppermute(x, "i", [])
        return lax.psum(moved, "i") + lax.all_gather(x, "i")[0] + lax.pbroadcast(x, "i", 0)

    mesh, spec = jax.sharding.Mesh([device], "i"), PartitionSpec("i")
    mapped = jax.shard_map(exchange, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
    assert_array_equal(jax.jit(mapped)(X), 3 * X)
    assert_array_equal(jax.pmap(lambda x: lax.pmax(x, "i"), "i")(X[:1]), X[:1])


@pytest.mark.skipif(not hasattr(lax, "fma"), reason="this JAX has no lax.fma")
def test_lax_fma_rounds_once():
    x = np.float32([1 + 2**-12, 3])
    assert_array_equal(jax.jit(lax.fma)(x, x, np.float32(-1)), [2**-11 + 2**-24, 8])
