"""The PJRT plugin, as JAX sees it."""

import gzip
import json
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fresh_process import run_fresh, without_a_card

BLOCK = np.arange(3 * 4 * 5, dtype=np.float32).reshape(3, 4, 5)
LARGE = np.arange(300 * 400, dtype=np.int32).reshape(300, 400)
VIEWS = {
    "scalar": np.float32(3),
    "empty": BLOCK[:, :0],
    "transposed": BLOCK.transpose(2, 0, 1),
    "reversed": BLOCK[::-1, :, ::-1],
    "stepped": BLOCK[::2, 1:, ::3],
    "whole_rows": BLOCK[:, 1:3],
    "broadcast": np.broadcast_to(BLOCK[:1, :, :1], (3, 4, 5)),
    "column": BLOCK[:, 2:3, 4],
    "unaligned": np.frombuffer(b"\0" + BLOCK.tobytes(), np.float32, offset=1),
    "large": LARGE,
    "large_transposed": LARGE.T,
}


@pytest.mark.parametrize("view", VIEWS)
def test_arrays_of_any_strides_round_trip(device, view):
    array = VIEWS[view]
    np.testing.assert_array_equal(np.asarray(jax.device_put(array, device)), array, strict=True)


INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


FLOATS = ["float16", "bfloat16", "float32", "float64"]
EXPANDED = ["complex64", "complex128", "int2", "uint4", "float4_e2m1fn", "float8_e5m2"]


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *FLOATS, *EXPANDED])
def test_every_element_type_round_trips(device, dtype):
    array = (BLOCK % 7).astype(jnp.dtype(dtype)).T
    with jax.enable_x64():
        result = jax.jit(lambda x: x)(jax.device_put(array, device))
    np.testing.assert_array_equal(np.asarray(result), array, strict=True)


def test_arrays_move_to_and_from_the_cpu(device):
    cpu = jax.devices("cpu")[0]
    there = jax.device_put(jax.device_put(BLOCK, cpu), device)
    back = jax.device_put(there + 1, cpu)
    assert (there.device, back.device) == (device, cpu)
    np.testing.assert_array_equal(back, BLOCK + 1)


def test_results_become_ready(device):
    x = jax.device_put(BLOCK, device)
    for _ in range(20):
        x = x + 1
    assert x.block_until_ready().is_ready()
    np.testing.assert_array_equal(x, BLOCK + 20)


def test_threads_share_an_executable(device):
    step = jax.jit(lambda x: x + 1, donate_argnums=0)

    def count_from(start):
        x = jax.device_put(np.full(100, start, np.int32), device)
        for _ in range(20):
            x = step(x)
        return int(np.asarray(x)[-1])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_from, range(8))) == list(range(20, 28))


def test_a_donated_buffer_is_reused_and_deleted(device):
    x = jax.device_put(BLOCK, device).block_until_ready()
    address = x.unsafe_buffer_pointer()
    y = jax.jit(lambda x: x * 2, donate_argnums=0)(x)
    assert y.unsafe_buffer_pointer() == address
    np.testing.assert_array_equal(y, BLOCK * 2)
    assert x.is_deleted()
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        x + 1


def test_donation_leaves_a_numpy_view_alone(device):
    x = jax.device_put(BLOCK, device)
    view = np.asarray(x)
    y = jax.jit(lambda x: x * 2, donate_argnums=0)(x)
    np.testing.assert_array_equal(y, BLOCK * 2)
    np.testing.assert_array_equal(view, BLOCK)


def test_a_buffer_may_be_donated_and_read_in_one_call(device):
    x = jax.device_put(BLOCK, device)
    y = jax.jit(lambda a, b: a + b[::-1], donate_argnums=0)(x, x)
    np.testing.assert_array_equal(y, BLOCK + BLOCK[::-1])


def test_donating_twice_is_refused_and_costs_nothing(device):
    x = jax.device_put(BLOCK, device)
    with pytest.raises((RuntimeError, ValueError), match=r"argument 1 .* already donated"):
        jax.jit(lambda a, b: (a + 1, b + 2), donate_argnums=(0, 1))(x, x)
    np.testing.assert_array_equal(x, BLOCK)


def test_arguments_are_checked_against_the_program(device):
    x = jax.device_put(BLOCK, device)
    # Below jax.jit, which would check them first.
    run = jax.jit(lambda x: x + 1).lower(x).compile().runtime_executable().execute_sharded
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"argument 0 is f32\[5, 4, 3\]"):
        run([jax.device_put(BLOCK.T, device)])
    with pytest.raises(jax.errors.JaxRuntimeError, match="got 2 argument"):
        run([x, x])


def test_a_compiled_program_describes_itself(device):
    def halves(x):
        return x[0], x[1] > 0

    compiled = jax.jit(halves).lower(jax.device_put(BLOCK, device)).compile()
    assert "jit_halves" in compiled.as_text()
    assert "pred[4,5]" in compiled.as_text()
    assert [out.layout.major_to_minor for out in compiled.output_formats] == [(0, 1), (0, 1)]
    memory = compiled.memory_analysis()
    assert (memory.argument_size_in_bytes, memory.output_size_in_bytes) == (240, 100)


def test_a_program_may_return_nothing(device):
    assert jax.jit(lambda x: None, keep_unused=True)(jax.device_put(BLOCK, device)) is None


def test_memory_stats_follow_the_buffers(device):
    x = jax.device_put(LARGE, device).block_until_ready()
    holding = device.memory_stats()
    x.delete()
    assert holding["bytes_in_use"] - device.memory_stats()["bytes_in_use"] >= LARGE.nbytes
    assert holding["bytes_in_use"] <= holding["peak_bytes_in_use"] <= holding["bytes_limit"]


def test_the_memory_profiler_sees_the_buffers(device):
    x = jax.device_put(BLOCK, device) + 1
    assert str(x.device).encode() in gzip.decompress(jax.profiler.device_memory_profile())


def run_jax(script, **machine):
    code = "import json, jax, numpy as np\n" + textwrap.dedent(script)
    return run_fresh(sys.executable, "-c", code, **machine)


def output_of(script, **machine):
    done = run_jax(script, **machine)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


PLATFORMS = """
default = lambda: "kermes" if jax.devices() == jax.devices("kermes") else jax.default_backend()
print(json.dumps([default(), jax.devices("kermes")[0].device_kind.split()[0]]))
"""


@without_a_card
@pytest.mark.parametrize(
    ("variables", "default"),
    [
        ({}, "cpu"),
        ({"KERMES_BACKEND": ""}, "cpu"),
        ({"KERMES_BACKEND": "auto"}, "kermes"),
        ({"JAX_PLATFORMS": "kermes"}, "kermes"),
        ({"JAX_PLATFORMS": "cpu,kermes", "KERMES_BACKEND": "host"}, "cpu"),
    ],
)
def test_without_a_card_kermes_is_the_default_only_on_request(variables, default):
    assert output_of(PLATFORMS, **variables) == [default, "host"]


def test_a_usable_card_makes_kermes_the_default():
    assert output_of(PLATFORMS, cards="gfx1100") == ["kermes", "gfx1100"]


def test_an_unusable_card_is_not_passed_over_in_silence():
    done = run_jax(PLATFORMS, cards="gfx1100", KERMES_HSA_LIBRARY="/nowhere/libhsa.so")
    assert json.loads(done.stdout) == ["cpu", "host"]
    assert "/nowhere/libhsa.so" in done.stderr


def test_the_library_is_not_loaded_when_jax_platforms_leaves_it_out():
    script = """
    jax.devices()
    print(json.dumps("libkermes" in open("/proc/self/maps").read()))
    """
    assert output_of(script, JAX_PLATFORMS="cpu") is False


@without_a_card
def test_insisting_on_a_missing_card_fails():
    done = run_jax("jax.devices()", KERMES_BACKEND="amd")
    assert done.returncode == 1
    assert "FAILED_PRECONDITION" in done.stderr


def test_a_bad_option_stops_only_those_who_asked_for_kermes():
    script = "print(jax.default_backend())"
    unasked = run_jax(script, KERMES_ALLOCATOR="lavish")
    assert unasked.stdout == "cpu\n"
    asked = run_jax(script, KERMES_ALLOCATOR="lavish", JAX_PLATFORMS="kermes")
    assert asked.returncode == 1
    assert all("KERMES_ALLOCATOR: got 'lavish'" in done.stderr for done in (unasked, asked))


def test_a_create_option_wins_over_its_variable():
    script = """
    jax.config.update("jax_pjrt_client_create_options", {"host_devices": 3})
    print(jax.device_count())
    """
    assert output_of(script, KERMES_BACKEND="host", KERMES_HOST_DEVICES="2") == 3


def test_a_missing_private_name_costs_only_its_feature():
    script = """
    from jax._src.interpreters import mlir
    del mlir._platforms_with_donation
    print(jax.devices()[0])
    """
    done = run_jax(script, KERMES_BACKEND="host")
    assert done.stdout == "kermes:0\n"
    assert "donated buffers are not reused" in done.stderr


@pytest.mark.parametrize(
    "machine",
    [{"KERMES_BACKEND": "host", "KERMES_HOST_DEVICES": "2"}, {"cards": "gfx1100,gfx942"}],
    ids=["host", "cards"],
)
def test_a_program_runs_on_the_device_that_jax_chose(machine):
    script = """
    first, second = jax.devices()
    double = jax.jit(lambda x: x * 2)
    x = double(jax.device_put(np.arange(4), first))
    y = double(jax.device_put(x, second))
    z = double(jax.device_put(y, first))
    with jax.default_device(second):
        made = jax.numpy.arange(4)
    print(json.dumps([[a.device.id, a.tolist()[-1]] for a in (x, y, z, made)]))
    """
    assert output_of(script, **machine) == [[0, 6], [1, 12], [0, 24], [1, 3]]


def test_rocr_works_beside_the_systems_cpp_runtime():
    script = """
    import ctypes
    ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
    print((jax.numpy.arange(3) * 2).tolist())
    """
    assert output_of(script, cards="gfx1100", KERMES_BACKEND="amd") == [0, 2, 4]


def test_jax_compiles_for_a_card_that_is_not_there(tmp_path):
    prologue = f"""
    import pathlib, pickle
    from jax.experimental import serialize_executable, topologies
    file = pathlib.Path({str(tmp_path / "double")!r})
    """
    compiling = """
    (card,) = topologies.get_topology_desc("gfx942", platform="kermes").devices
    x = jax.ShapeDtypeStruct((3,), "float32", sharding=jax.sharding.SingleDeviceSharding(card))
    compiled = jax.jit(lambda x: x * 2).lower(x).compile()
    file.write_bytes(pickle.dumps(serialize_executable.serialize(compiled)))
    print(json.dumps(card.device_kind))
    """
    running = """
    double = serialize_executable.deserialize_and_load(*pickle.loads(file.read_bytes()))
    print(double(np.arange(3, dtype=np.float32)).tolist())
    """
    assert output_of(prologue + compiling) == "gfx942"
    assert output_of(prologue + running, cards="gfx942") == [0, 2, 4]
