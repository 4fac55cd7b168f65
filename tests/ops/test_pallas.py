"""Pallas kernels, against NumPy. The simulated cards also check that no two workgroups race."""

import importlib.util
import logging

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import Roundings, assert_same
from jax import lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from kermes._jax import warn_once

pytestmark = pytest.mark.usefixtures("device", "compiled")

# JAX 0.12.2 dropped the dialect for GPUs, and the kernels that were written in it.
for_triton = pytest.mark.skipif(
    not importlib.util.find_spec("jax.experimental.pallas.triton"), reason="this JAX has none"
)


@pytest.fixture
def compiled(caplog):
    """A test fails if a kernel is interpreted, unless it takes the warning."""
    warn_once.cache_clear()
    with caplog.at_level(logging.WARNING, "kermes"):
        yield
    assert not caplog.get_records("call")


@pytest.fixture
def plgpu():
    return importlib.import_module("jax.experimental.pallas.triton")


def whole(*shape, dtype="float32"):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def like(*shape, dtype="float32"):
    return jax.ShapeDtypeStruct(shape, dtype)


def workgroups(call, *arguments):
    text = jax.jit(call).lower(*arguments).as_text()
    return int(text.partition("@kermes.grid")[2].partition('backend_config = "')[2].split('"')[0])


def test_ragged_and_squeezed_blocks():
    def kernel(x, y, out):
        out[...] = x[...] * y[...][:, None] + pl.program_id(1) * pl.num_programs(2)

    x, y = whole(2, 21, 35), whole(21)
    block = pl.BlockSpec((None, 8, 16), lambda b, i, j: (b, i, j))
    specs = {"in_specs": [block, pl.BlockSpec((8,), lambda b, i, j: i)], "out_specs": block}
    call = pl.pallas_call(kernel, x, grid=(2, 3, 3), **specs)
    assert workgroups(call, x, y) == 18
    assert_same(call(x, y), x * y[:, None] + (np.arange(21, dtype="f4") // 8 * 3)[:, None])


@pytest.mark.parametrize("aliases", [{}, {0: 0}])
def test_a_block_that_sticks_out_keeps_what_was_stored_in_it(aliases):
    def kernel(x, out):
        out[...] = jnp.where(8 * pl.program_id(0) + jnp.arange(8) < 13, x[...], 0)
        out[...] += out[...].sum()

    x, block = whole(13), pl.BlockSpec((8,), lambda i: i)
    specs = {"in_specs": [block], "out_specs": block, "input_output_aliases": aliases}
    sums = np.repeat([x[:8].sum(), x[8:].sum()], [8, 5])
    assert_same(pl.pallas_call(kernel, x, grid=(2,), **specs)(x), x + sums)


def test_items_of_vmap_keep_their_order_if_they_write_one_operand():
    def kernel(x, total, out):
        total[...] += x[...]
        out[...] = total[...]

    x = whole(3, 8)
    call = jax.vmap(pl.pallas_call(kernel, x[0]), (0, None))
    assert workgroups(call, x, x[0]) == 1
    assert_same(call(x, x[0]), x[0] + x.cumsum(0))


def test_index_maps_see_the_original_of_an_aliased_scalar():
    def kernel(_, x, counts, out):
        counts[...] = jnp.zeros_like(counts)
        out[...] = x[...]

    rows, x = np.int32([2, 3, 1]), whole(4, 8)
    blocks = [pl.BlockSpec((None, 8), lambda i, rows: (rows[i], 0))]
    results = [pl.BlockSpec(), pl.BlockSpec((None, 8), lambda i, _: (i, 0))]
    spec = pltpu.PrefetchScalarGridSpec(1, (3,), blocks, results)
    call = pl.pallas_call(kernel, [rows, x[rows]], grid_spec=spec, input_output_aliases={0: 0})
    assert_same(call(rows, x), (0 * rows, x[rows]))


def test_a_prefetched_scalar_is_not_padded_with_its_alias(caplog):
    def kernel(scalars, out):
        out[...] = jnp.full(out.shape, scalars[...].min())
        out[...] += 1

    x, spec = np.full(20, 5, "int32"), pl.BlockSpec((8,), lambda i, _: i)
    grid = pltpu.PrefetchScalarGridSpec(1, (3,), [], spec)
    assert_same(pl.pallas_call(kernel, x, grid_spec=grid, input_output_aliases={0: 0})(x), x + 1)
    assert "prefetched" in caplog.text
    caplog.clear()


def test_workspaces_of_large_blocks_are_bounded():
    def kernel(x, out):
        out[...] = (jnp.tanh(x[...] @ x[...].T) @ x[...]).sum(0)

    spec = {"in_specs": [pl.BlockSpec((None, 1024, 16), lambda i: (i, 0, 0))]}
    spec["out_specs"] = pl.BlockSpec((None, 16), lambda i: (i, 0))
    call = pl.pallas_call(kernel, like(2048, 16), grid=(2048,), **spec)
    compiled = jax.jit(call).lower(like(2048, 1024, 16)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes <= 257 << 20


def test_steps_that_index_a_whole_array_are_parallel_unless_they_meet():
    def doubled(stride):
        def kernel(x, out):
            part = pl.ds(pl.program_id(0) * stride, 8)
            out[part] = x[part] * pl.program_id(0)

        return pl.pallas_call(kernel, like(3 * stride + 5), grid=(4,))

    for stride, groups in ((8, 4), (5, 1)):
        x = whole(3 * stride + 5)
        assert workgroups(doubled(stride), x) == groups
        assert_same(doubled(stride)(x), x * np.minimum(np.arange(x.size) // stride, 3).astype("f4"))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("in_scratch", [False, True])
def test_a_product_that_accumulates_in_order(dtype, in_scratch):
    def kernel(x, y, out, *scratch):
        sums = scratch[0] if in_scratch else out

        @pl.when(pl.program_id(2) == 0)
        def _():
            sums[...] = jnp.zeros_like(sums)

        sums[...] += jnp.dot(x[...], y[...], preferred_element_type="float32")
        if in_scratch:
            pl.when(pl.program_id(2) == 2)(lambda: out.__setitem__(..., sums[...]))

    x, y = whole(40, 48, dtype=dtype), whole(48, 64, dtype=dtype)
    call = pl.pallas_call(
        kernel,
        like(40, 64),
        grid=(2, 2, 3),
        in_specs=[
            pl.BlockSpec((32, 16), lambda i, j, k: (i, k)),
            pl.BlockSpec((16, 32), lambda i, j, k: (k, j)),
        ],
        out_specs=pl.BlockSpec((32, 32), lambda i, j, k: (i, j)),
        scratch_shapes=[pltpu.VMEM((32, 32), "float32")] * in_scratch,
    )
    assert workgroups(call, x, y) == 4
    assert_same(call(x, y), x.astype("f4") @ y.astype("f4"))


def test_scratch_that_passes_between_blocks_keeps_their_order():
    def kernel(x, out, total):
        pl.when(pl.program_id(0) == 0)(lambda: total.__setitem__(..., jnp.zeros(8)))
        total[...] += x[...]
        out[...] = total[...]

    x, row = whole(3, 5, 8), pl.BlockSpec((None, 8), lambda i: (i, 0))
    scratch = [pltpu.VMEM((8,), "float32")]
    call = pl.pallas_call(
        kernel, x[0], grid=(5,), in_specs=[row], out_specs=row, scratch_shapes=scratch
    )
    assert workgroups(jax.vmap(call), x) == 3
    assert_same(jax.vmap(call)(x), x.cumsum(1))


def test_prefetched_scalars_choose_blocks_of_an_aliased_result():
    def kernel(_, x, out):
        out[...] = jnp.zeros_like(out)
        out[...] += x[...] + pl.program_id(0)

    rows, x = np.int32([3, 0]), whole(4, 8)
    chosen = pl.BlockSpec((None, 8), lambda i, rows: (rows[i], 0))
    spec = pltpu.PrefetchScalarGridSpec(1, (2,), [chosen], chosen)
    call = pl.pallas_call(kernel, x, grid_spec=spec, input_output_aliases={1: 0})
    given = jnp.asarray(x)
    assert_same([call(rows, given), given], [x + np.float32([[1], [0], [0], [0]]), x])


@pytest.mark.parametrize(("shift", "writes_first"), [(0, False), (0, True), (1, False)])
def test_an_alias_is_changed_in_place_unless_its_input_would_tell(shift, writes_first):
    def kernel(x, out):
        if writes_first:
            out[...] = jnp.zeros_like(out)
        out[...] = x[...] + 1

    def row(shift):
        return pl.BlockSpec((None, 512), lambda i: ((i + shift) % 4, 0))

    x, specs = whole(4, 512), {"in_specs": [row(shift)], "out_specs": row(0)}
    call = pl.pallas_call(kernel, x, grid=(4,), input_output_aliases={0: 0}, **specs)
    run = jax.jit(call, donate_argnums=0).lower(x).compile()
    assert (run.memory_analysis().temp_size_in_bytes < x.nbytes) == (not shift and not writes_first)
    assert_same(run(x), np.roll(x, -shift, 0) + 1)


def test_references_are_indexed_as_numpy_arrays_are():
    def parts(x, i):
        return [x[1, ::2, -1], x[i, :, i[::-1]], x[:, i[:, None], i[None]], x[i[0] - 3, 1:4]]

    def kernel(x, i, *outs):
        for out, part in zip(
            outs, [*parts(x, i[...]), x.at[1:].at[i[...] // 2][1, 2:]], strict=True
        ):
            out[...] = part
        outs[-1][::2, 1] = x[0, 0, :2]

    x, i = whole(3, 5, 4), np.int32([2, 0, 1])
    expected = [*parts(x, i), x[1:][i // 2][1, 2:].copy()]
    expected[-1][::2, 1] = x[0, 0, :2]
    assert_same(list(pl.pallas_call(kernel, expected)(x, i)), expected)


def test_overlapping_windows_loops_and_local_memory():
    def kernel(x, out):
        def count(local):
            local[...] = x[1:5]
            halve = lambda n: (local.__setitem__(n, local[n] + x[n + 1]), n + 1)[1]  # noqa: E731
            lax.while_loop(lambda n: n < pl.program_id(0), halve, 0)
            return local[...]

        out[...] = pl.run_scoped(count, pltpu.VMEM((4,), "float32"))

    x, window = whole(12), pl.BlockSpec((pl.Element(6, (1, 1)),), lambda i: 4 * i)
    call = pl.pallas_call(
        kernel, x, grid=(3,), in_specs=[window], out_specs=pl.BlockSpec((4,), lambda i: i)
    )
    assert_same(call(x), x * (1 + (np.arange(12) % 4 < np.arange(12) // 4)).astype("f4"))


@for_triton
def test_masks_hide_what_lies_outside(plgpu):
    def kernel(x, _, out):
        index = pl.program_id(0) * 8 + jnp.arange(8)
        shifted = plgpu.load(x.at[index + 2], mask=index < 11, other=-9)
        plgpu.store(out.at[index], shifted, mask=(index < 13) & (index != 4))

    x = whole(13)
    expected = np.float32([*x[2:], -9, -9])
    expected[4] = 7
    call = pl.pallas_call(kernel, x, grid=(2,), input_output_aliases={1: 0})
    assert workgroups(call, x, x) == 2
    assert_same(call(x, np.full_like(x, 7)), expected)


@for_triton
@pytest.mark.parametrize(("dtype", "groups"), [("int32", 6), ("float32", 6), ("bfloat16", 1)])
def test_atomics(plgpu, dtype, groups):
    def kernel(x, _a, _b, _c, counts, total, largest):
        values = x[pl.program_id(0)]
        bins = (values + 4).astype("int32")
        plgpu.atomic_add(counts, (bins,), jnp.ones_like(values), mask=values != 0)
        plgpu.atomic_add(total, (), values.sum())
        plgpu.atomic_max(largest, (slice(None),), values)

    x = whole(6, 16, dtype=dtype)
    starts = [np.zeros(shape, dtype) for shape in (9, (), 16)]
    call = pl.pallas_call(kernel, starts, grid=(6,), input_output_aliases={1: 0, 2: 1, 3: 2})
    wide = x.astype("int32")
    expected = np.bincount(wide[wide != 0] + 4, minlength=9), wide.sum(), wide.max(0, initial=0)
    assert workgroups(call, x, *starts) == groups
    assert_same(call(x, *starts), tuple(np.asarray(y).astype(dtype) for y in expected))


@for_triton
def test_atomics_whose_results_are_used_give_each_a_ticket(plgpu):
    def kernel(_, counter, tickets):
        taken = plgpu.atomic_add(counter, (jnp.zeros(4, "int32"),), jnp.ones(4, "int32"))
        tickets[pl.program_id(0)] = taken

    results = [like(1, dtype="int32"), like(3, 4, dtype="int32")]
    options = {"input_output_aliases": {0: 0}, "compiler_params": plgpu.CompilerParams()}
    counter, tickets = pl.pallas_call(kernel, results, grid=(3,), **options)(np.int32([0]))
    assert (counter.tolist(), sorted(tickets.ravel().tolist())) == ([12], list(range(12)))


@for_triton
def test_atomics_at_a_broadcast_ramp_take_turns(plgpu):
    def kernel(_, counter, tickets):
        at = jnp.broadcast_to(jnp.arange(2)[None], (4, 2))
        tickets[...] = plgpu.atomic_add(counter, (at,), jnp.ones_like(at))

    results = [like(2, dtype="int32"), like(4, 2, dtype="int32")]
    call = pl.pallas_call(kernel, results, grid=(1,), input_output_aliases={0: 0})
    counter, tickets = call(np.int32([0, 0]))
    assert (counter.tolist(), np.sort(tickets, 0).T.tolist()) == ([4, 4], [[0, 1, 2, 3]] * 2)


@for_triton
def test_many_float_atomics_of_one_step_are_compiled(plgpu, capfd):
    def kernel(bins, _, counts):
        plgpu.atomic_add(counts, (bins[pl.program_id(0)],), jnp.ones(512, "float32"))

    bins, start = whole(2, 512, dtype="int32") + 4, np.zeros(9, "float32")
    call = pl.pallas_call(kernel, start, grid=(2,), input_output_aliases={1: 0})
    assert_same(call(bins, start), np.bincount(bins.ravel()).astype("float32"))
    assert "one step after the other" not in capfd.readouterr().err


def test_what_cannot_be_compiled_is_interpreted_with_one_warning(caplog, capsys):
    def count(out):
        out[pl.program_id(0)] = pl.num_programs(0)

    def talk(x, out):
        pl.debug_print("x is {}", x[0])
        out[...] = x[...]

    def some(n):
        return pl.pallas_call(count, like(3, dtype="int32"), grid=(n,))()

    assert [jax.jit(some)(3).tolist(), some(jnp.int32(2))[:2].tolist()] == [[3, 3, 3], [2, 2]]
    assert_same(pl.pallas_call(talk, like(1))(np.float32([5])), np.float32([5]))
    assert capsys.readouterr().out == "x is 5.0\n"
    first, second = caplog.messages
    assert "count" in first and "known only at run time" in first and "debug_print" in second
    caplog.clear()


def test_an_op_that_no_workgroup_can_run_takes_a_launch_for_each_step():
    def kernel(x, out):
        out[...] = jnp.sort(x[...])

    x, row = whole(3, 40), pl.BlockSpec((None, 40), lambda i: (i, 0))
    assert_same(pl.pallas_call(kernel, x, grid=(3,), in_specs=[row], out_specs=row)(x), np.sort(x))


def shipped(name):
    return importlib.import_module(f"jax.experimental.pallas.ops.gpu.{name}")


def with_gradients(function, *arguments):
    result, pull_back = jax.vjp(function, *arguments)
    return result, pull_back(
        jnp.cos(jnp.arange(result.size)).reshape(result.shape).astype(result.dtype)
    )


def check_gradients(kernel, reference, *arguments, within):
    with jax.default_device(jax.devices("cpu")[0]):
        expected = jax.jit(lambda *xs: with_gradients(reference, *xs))(
            *(x.astype("f4") for x in arguments)
        )
    expected = jax.tree.map(lambda x: np.asarray(x).astype(arguments[0].dtype), expected)
    assert_same(jax.jit(lambda *xs: with_gradients(kernel, *xs))(*arguments), expected, within)


@for_triton
def test_jaxs_softmax():
    x = whole(2, 3, 50) / 2
    assert_same(
        shipped("softmax").softmax(x), np.exp(x) / np.exp(x).sum(-1, keepdims=True), Roundings(4)
    )


@for_triton
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_jaxs_norms(name):
    kernel, reference = (getattr(shipped(name), name + end) for end in ("", "_reference"))
    check_gradients(
        kernel, reference, whole(2, 9, 150), whole(150), whole(151)[1:], within=Roundings(16)
    )


@for_triton
def test_jaxs_attention():
    module = shipped("attention")
    options = {"segment_ids": None, "sm_scale": 0.2, "causal": True}
    sizes = module.BlockSizes(32, 32, 32, 32, 32, 32)
    check_gradients(
        lambda *xs: module.mha(*xs, None, 0.2, True, sizes),
        lambda *xs: module.mha_reference(*xs, **options),
        *(whole(3, 1, 64, 2, 24, dtype="float16") / np.float16(4)),
        within=Roundings(4),
    )
