import functools
import itertools
import pickle
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from fresh_process import run_jax
from harness import identically, run_on_cpu
from inputs import small
from jax import P, lax
from jax.experimental import pallas as pl
from jax.experimental import serialize_executable
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import AxisType, Mesh, NamedSharding
from meshes import COUNT, assert_blocks, collectives_of, grid, line, put
from random_programs import random_program

N = 2 * COUNT
ROWS = np.array([[N - 1, 0], [3, 3], [-1, 1], [N + 5, 2]] * (N // 4), "int32")


def specs_of(shape, mesh):
    """Every way to cut an array of this shape."""
    ways = [(), ("x",), ("y",), ("x", "y"), ("y", "x")]
    for spec in itertools.product(ways, repeat=len(shape)):
        names = [name for axes in spec for name in axes]
        counts = [np.prod([mesh.shape[name] for name in axes], dtype=int) for axes in spec]
        if len(set(names)) == len(names) and not np.remainder(shape, counts).any():
            yield NamedSharding(mesh, P(*spec))


def test_from_every_layout_to_every_other():
    x = np.arange(COUNT * COUNT * 2, dtype="int32").reshape(COUNT, 2 * COUNT)
    layouts = list(specs_of(x.shape, grid()))
    move = jax.jit(lambda x: [x + 1] * len(layouts), out_shardings=layouts)
    for layout in layouts:
        assert_blocks(move(jax.device_put(x, layout)), [x + 1] * len(layouts))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (P(), P("x"), set()),
        (P("x"), P(), {"all-gather"}),
        (P("x"), P(None, "x"), {"all-to-all"}),
    ],
)
def test_a_change_of_layout_takes_the_one_collective_that_it_needs(before, after, expected):
    move = jax.jit(lambda x: x + 1, out_shardings=NamedSharding(line(), after))
    assert collectives_of(move.lower(put(small(N, N), line(), *before)).compile()) == expected


def test_partial_sums_of_a_narrow_float_keep_their_digits():
    """Each device's part is too large for bf16 to hold, and the parts nearly cancel."""
    x = np.ones((COUNT, 600, 4), "bfloat16")
    x[0, :, 0], x[-1, 0] = 1 - COUNT, 2
    x = x.reshape(-1, 4)

    def program(x, ids):
        return lax.reduce_sum(x, [0]), jax.ops.segment_sum(x, ids, 2)[0]

    totals = jax.jit(program)(put(x, line(), "x"), put(np.zeros(len(x), "int32"), line(), "x"))
    assert_blocks(totals, (x.astype("float64").sum(0).astype("bfloat16"),) * 2)


def test_partial_sums_that_would_overflow_in_f16():
    x = np.zeros((COUNT, 256, 2), "float16")
    x[0], x[-1], x[-1, 0] = 400, -400, 0
    x = x.reshape(-1, 2)

    def program(x, ones, ids):
        return ones.T @ x, jax.ops.segment_sum(x, ids, 2 * len(x))[:2]

    arguments = x, np.ones_like(x), np.zeros(len(x), "int32")
    totals = jax.jit(program)(*(put(array, line(), "x") for array in arguments))
    assert_blocks(totals, (np.full((2, 2), 400, "float16"), np.float16([[400, 400], [0, 0]])))


def test_devices_in_another_order():
    x = small(N, 3)
    backwards = NamedSharding(Mesh(np.array(jax.devices()[::-1]), ["x"]), P("x"))
    moved = jax.device_put(put(x, line(), "x"), backwards)
    assert_blocks([moved, jnp.cumsum(moved, 0)], [x, x.cumsum(0)])


@pytest.mark.large
def test_meshes_that_do_not_nest():
    devices = np.array(jax.devices()[:6])
    wide, tall = (Mesh(devices.reshape(shape), ["x", "y"]) for shape in [(2, 3), (3, 2)])
    x = small(6, 12)
    for before, after in itertools.product([P("x"), P("y", "x")], [P("y"), P(("y", "x"))]):
        add = jax.jit(jnp.add, out_shardings=NamedSharding(tall, after))
        assert_blocks(add(put(x, wide, *before), put(x, tall, "x")), 2 * x)


def convolve(x, w, **options):
    return lax.conv_general_dilated(
        x, w, [2], "SAME", dimension_numbers=("NWC", "WIO", "NWC"), **options
    )


def pool(x):
    return lax.reduce_window(x, -np.inf, lax.max, [1, 3, 1], [1, 2, 1], "SAME")


# Of an array of [N, N, N]. With each, the dimensions that it can be cut along with no gather.
OPS = {
    "element-wise": (lambda x: jnp.abs(x) + jnp.arange(N), (0, 1, 2)),
    "transpose": (lambda x: x.transpose(2, 0, 1), (0, 1, 2)),
    "reshape": (lambda x: x.reshape(N * N, N // 2, 2), (0, 2)),
    "flatten": (lambda x: (x.ravel() * jnp.arange(x.size)).reshape(x.shape), (0, 1, 2)),
    "flatten and index": (lambda x: x.reshape(N * N, N)[ROWS * 3], (0, 2)),
    "regroup": (lambda x: x.reshape(N // 2, -1, 4).swapaxes(0, 1).reshape(x.shape), ()),
    "slice": (lambda x: x[:, 1::3], (0, 2)),
    "pad": (lambda x: jnp.pad(x[:, ::-1], [(0, 0), (1, 2), (0, 0)]), (0, 2)),
    "concatenate": (lambda x: jnp.concatenate([x, -x], 1), (0, 2)),
    "sum": (lambda x: lax.reduce(x, np.float32(7), lax.add, [0, 2]), (0, 1, 2)),
    "product": (lambda x: lax.reduce(x % 2 * 2 - 1, np.float32(3), lax.mul, [1]), (0, 1, 2)),
    "any": (lambda x: (x > 2).any(1), (0, 1, 2)),
    "argmax": (lambda x: x.argmax(1), (0, 2)),
    "dot": (lambda x: jnp.einsum("bij,jk->bik", x, small(N, 3)), (0, 1, 2)),
    "dot with itself": (lambda x: jnp.einsum("bij,bkj->bik", x, x), (0, 2)),
    "convolution": (lambda x: convolve(x, small(3, N, 4)), (0, 2)),
    "depthwise": (lambda x: convolve(x, small(3, 1, N), feature_group_count=N), (0, 2)),
    "filter gradient": (
        lambda x: jax.grad(lambda w: convolve(x, w).sum())(small(3, N, 4)),
        (0, 2),
    ),
    "pooling": (pool, (0, 2)),
    "pooling gradient": (jax.grad(lambda x: jnp.sum(pool(x) ** 2)), (0, 2)),
    "one slice": (lambda x: lax.dynamic_index_in_dim(x, jnp.int32(N + 1), 1), (0, 1, 2)),
    "one update": (lambda x: lax.dynamic_update_index_in_dim(x, small(N, N), 3, 1), (0, 1, 2)),
    "gather": (lambda x: x.at[ROWS].get(mode="clip"), (0, 1, 2)),
    "gather elements": (lambda x: x[ROWS[:, 0], :, ROWS[:, 1]], (0, 1, 2)),
    "gather by": (lambda x: jnp.asarray(small(5, 3))[x.astype("int32")], (0, 1, 2)),
    "take along": (lambda x: jnp.take_along_axis(x, x.astype("int32"), 1), (0, 2)),
    "scatter": (lambda x: x.at[ROWS].add(2.0), (0, 1, 2)),
    "scatter by": (lambda x: jnp.ones(5).at[x.astype("int32")].add(x), (0, 1, 2)),
    "scatter maximum": (lambda x: jnp.zeros((5, N, N)).at[ROWS[:, 1]].max(x), (1, 2)),
    "cumulative sum": (lambda x: x.cumsum(2), (0, 1)),
    "sort": (lambda x: jnp.sort(x, 2), (0, 1)),
    "scan": (lambda x: lax.scan(lambda c, row: (c + row, c), x[0], x), (1, 2)),
    "branch": (lambda x: lax.cond(x.sum() > 0, jnp.negative, jnp.abs, x), (0, 1, 2)),
    "random bits": (lambda x: x + jax.random.bits(jax.random.key(1), x.shape) % 9, (0, 1, 2)),
}


@pytest.mark.parametrize("name", OPS)
def test_an_op_cut_along_each_dimension(name):
    function, ungathered = OPS[name]
    x = small(N, N, N)
    expected = run_on_cpu(function, x)
    for dim in range(3):
        blocks = put(x, line(), *[None] * dim, "x")
        compiled = jax.jit(function).lower(blocks).compile()
        assert_blocks(compiled(blocks), expected)
        if dim in ungathered:
            assert "all-gather" not in collectives_of(compiled), f"cut along {dim}"


@pytest.mark.large
def test_a_batch_of_factorisations_stays_cut():
    """They are large enough for the host's LAPACK."""
    x = small(N, 12, 12)
    x = x + x.mT
    for spec in ["x"], [None, None, None]:
        blocks = put(x, line(), *spec)
        compiled = jax.jit(jnp.linalg.eigvalsh).lower(blocks).compile()
        np.testing.assert_allclose(compiled(blocks), np.linalg.eigvalsh(x.astype("f8")), atol=1e-4)
        assert not collectives_of(compiled)


def test_every_layout_through_a_reshape_that_shares_few_factors():
    x = np.arange(3 * N * N, dtype="int32").reshape(3 * N, N)
    afters = list(specs_of((3, N, N), grid()))
    move = jax.jit(lambda x: [x.reshape(3, N, N)] * len(afters), out_shardings=afters)
    for before in specs_of(x.shape, grid()):
        assert_blocks(move(jax.device_put(x, before)), [x.reshape(3, N, N)] * len(afters))


def blur(x, w):
    return lax.conv_general_dilated(x[None, None], w[None, None], [1, 1], "SAME")[0, 0]


SHIFTS = {
    "roll": lambda x: jnp.roll(x, (1, -N - 3), (0, 1)),
    "delay": lambda x: jnp.concatenate([jnp.arange(2.0 * N)[None], x[:-1]]),
    "stencil": lambda x: sum(
        jnp.pad(x, 1, constant_values=5)[i:, 2 - i :][: 2 * N, : 2 * N] for i in range(3)
    ),
    "periodic": lambda x: jnp.pad(x, 1, "wrap")[2:, :-2],
    "every other": lambda x: x[1::2, ::2],
    "pooling": lambda x: lax.reduce_window(x, -np.inf, lax.max, [3, 4], [2, 1], "SAME"),
    "convolution": lambda x: jax.grad(lambda *args: jnp.sum(blur(*args) * x), (0, 1))(
        x, small(3, 5)
    ),
}


@pytest.mark.parametrize("name", SHIFTS)
def test_a_shift_or_a_window_moves_only_the_edges_of_blocks(name):
    x = small(2 * N, 2 * N)
    expected = run_on_cpu(SHIFTS[name], x)
    for blocks in put(x, line(), "x"), put(x, grid(), "y", "x"):
        compiled = jax.jit(SHIFTS[name]).lower(blocks).compile()
        assert_blocks(compiled(blocks), expected)
        assert collectives_of(compiled) <= {"collective-permute", "all-reduce"}


def test_a_large_array_is_cut_another_way_rather_than_gathered():
    x = small(64 * N, 256)
    blocks = put(x, line(), "x")
    compiled = jax.jit(lambda x: x.cumsum(0), out_shardings=blocks.sharding).lower(blocks).compile()
    assert_blocks(compiled(blocks), x.cumsum(0))
    assert collectives_of(compiled) == {"all-to-all"}


def test_argmax_along_a_cut_dimension_finds_the_first_nan():
    x = np.where(small(16, 128 * COUNT) > 1, np.nan, 1).astype("float32")
    assert_blocks(jnp.argmax(put(x, line(), None, "x"), 1), x.argmax(1).astype("int32"))


def test_a_pooling_gradient_moves_nothing_between_parts_of_a_batch():
    gradient = jax.jit(jax.grad(lambda x: jnp.sum(pool(x) ** 2)))
    assert not collectives_of(gradient.lower(put(small(N, 9, 4), line(), "x")).compile())


def test_a_gathered_zero_keeps_its_sign():
    x = np.array([-0.0, 0.0] * COUNT, "float32")
    picked = jax.jit(lambda x, at: x[at])(put(x, line(), "x"), np.array([0, 1, N - 2]))
    assert_blocks(picked, x[[0, 1, 0]], identically)


def test_a_gradient_is_scattered_as_it_is_summed():
    x, w = put(small(64 * N, N), line(), "x"), put(small(N, N), line(), "x")
    gradient = jax.jit(jax.grad(lambda w, x: jnp.sum((x @ w) ** 2)), out_shardings=w.sharding)
    compiled = gradient.lower(w, x).compile()
    assert collectives_of(compiled) == {"all-gather", "reduce-scatter"}
    assert_blocks(compiled(w, x), 2 * np.array(x).T @ (np.array(x) @ np.array(w)))


def gradient_of_a_model(tokens, **specs):
    """Compiled for an embedding and a gated layer, with many more tokens than weights."""
    width = 8 * N
    shapes = {"table": (N, width), "up": (width, 2 * width), "down": (width, width)}

    def described(shape, dtype, spec):
        return jax.ShapeDtypeStruct(shape, dtype, sharding=NamedSharding(line(), spec))

    def loss(weights, tokens):
        x = weights["table"][tokens]
        gate, value = jnp.split(x @ weights["up"], 2, -1)
        return jnp.sum((x + (gate * value) @ weights["down"]) ** 2)

    weights = {name: described(shape, "float32", specs[name]) for name, shape in shapes.items()}
    shardings = {name: array.sharding for name, array in weights.items()}
    gradient = jax.jit(jax.grad(loss), out_shardings=shardings)
    return gradient.lower(weights, described((N, 256), "int32", tokens)).compile()


def test_fully_sharded_weights_leave_the_batch_cut():
    data = gradient_of_a_model(P("x"), table=P(), up=P(), down=P())
    sharded = gradient_of_a_model(P("x"), table=P(None, "x"), up=P("x"), down=P(None, "x"))
    assert "all-reduce" not in collectives_of(sharded)
    needs = [each.memory_analysis().temp_size_in_bytes for each in (data, sharded)]
    assert needs[1] < 1.3 * needs[0]


def test_tensor_parallel_weights_stay_cut_after_a_split():
    compiled = gradient_of_a_model(P(), table=P(), up=P(None, "x"), down=P("x"))
    assert "all-gather" not in collectives_of(compiled)


def test_a_sum_may_be_left_unreduced():
    mesh = jax.make_mesh((COUNT,), ("x",), (AxisType.Explicit,), devices=jax.devices())
    a, b = small(3, N), small(N, 5)
    with jax.set_mesh(mesh):
        terms = jnp.dot(put(a, mesh, None, "x"), put(b, mesh, "x"), out_sharding=P(unreduced={"x"}))
        for i, shard in enumerate(terms.addressable_shards):
            np.testing.assert_array_equal(
                shard.data, a[:, 2 * i : 2 * i + 2] @ b[2 * i : 2 * i + 2]
            )
        assert_blocks(jax.reshard(terms + terms, P()), 2 * a @ b)


def test_manual_along_one_axis_and_automatic_along_the_other():
    mesh = grid()

    @jax.jit
    @jax.shard_map(mesh=mesh, in_specs=P("y"), out_specs=P("y"), axis_names={"y"})
    def function(x):
        return (x - x.sum(1, keepdims=True)) * lax.psum(x, "y")

    x = small(2, N)
    assert_blocks(function(put(x, mesh, "y", "x")), (x - x.sum(1, keepdims=True)) * x.sum(0))


def test_a_large_manual_sum_stays_cut_along_the_automatic_axis():
    mesh = grid()
    total = jax.shard_map(
        lambda x: lax.psum(x, "x"), mesh=mesh, in_specs=P("x"), out_specs=P(), axis_names={"x"}
    )
    x = small(mesh.shape["x"], 8 * N, 256)
    blocks = put(x, mesh, "x", None, "y")
    compiled = jax.jit(total).lower(blocks).compile()
    assert_blocks(compiled(blocks), x.sum(0, keepdims=True))
    assert collectives_of(compiled) <= {"all-reduce"}


def test_a_callback_gets_the_whole_array_once():
    seen = []

    def reversed_rows(x):
        seen.append(x.shape)
        return x[::-1]

    x = small(N, 3)
    function = jax.jit(lambda x: jax.pure_callback(reversed_rows, x, x) + x)
    assert_blocks(function(put(x, line(), "x")), x[::-1] + x)
    assert seen == [x.shape]


def test_every_device_draws_the_same_numbers():
    draw = jax.jit(lambda: lax.rng_uniform(0.0, 1.0, [8]), out_shardings=NamedSharding(line(), P()))
    numbers = draw()
    assert len(set(numbers.tolist())) > 1
    assert_blocks(numbers, np.asarray(numbers))


def test_a_serialised_executable_loads_on_all_its_devices():
    x = put(small(N, 3), line(), "x")
    stored = pickle.dumps(serialize_executable.serialize(jax.jit(jnp.sum).lower(x).compile()))
    loaded = serialize_executable.deserialize_and_load(*pickle.loads(stored))
    assert_blocks(loaded(x), np.array(x).sum())


@pytest.mark.large
def test_a_gather_is_logged_with_its_line():
    script = """
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ["x"])
    jax.jit(lambda x: x[::-1])(jax.device_put(np.arange(8), jax.NamedSharding(mesh, jax.P("x"))))
    """
    done = run_jax(script, KERMES_BACKEND="host", KERMES_HOST_DEVICES="2", KERMES_LOG="info")
    assert "gathering i32[8] from 2 blocks into 1 for reverse at <string>:4" in done.stderr


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.large) for seed in range(4, 60))]
)
def test_random_program_with_random_shardings(seed):
    program, shapes = random_program(seed, length=20)
    rng, mesh = random.Random(seed), grid()

    def any_layout(x):
        return rng.choice(list(specs_of(x.shape, mesh)))

    def constrained(step, xp, *operands):
        results = step(xp, *operands)
        if xp is np or rng.random() < 0.6:
            return results
        return [lax.with_sharding_constraint(x, any_layout(x)) for x in results]

    program.steps = [(functools.partial(constrained, step), ins) for step, ins in program.steps]
    arrays = [small(*shape, seed=i) for i, shape in enumerate(shapes)]
    arguments = [jax.device_put(x, any_layout(x)) for x in arrays]
    assert_blocks(jax.jit(functools.partial(program, jnp))(*arguments), program(np, *arrays))


def test_custom_partitioning_and_pallas_kernels_take_sharded_arrays():
    def kernel(x, out):
        out[...] = 2 * x[...]

    def double(x):
        row = pl.BlockSpec((1, 4), lambda i: (i, 0))
        like = jax.ShapeDtypeStruct(x.shape, x.dtype)
        return pl.pallas_call(kernel, like, grid=len(x), in_specs=[row], out_specs=row)(x)

    running_sum = custom_partitioning(lambda x: x.cumsum(1))
    running_sum.def_partition(partition=None, sharding_rule="i j -> i j")
    each = jax.shard_map(
        double, mesh=line(), in_specs=jax.P("x"), out_specs=jax.P("x"), check_vma=False
    )
    x = np.arange(8 * COUNT, dtype="float32").reshape(-1, 4)
    results = jax.jit(lambda x: (running_sum(x), double(x), each(x)))(put(x, line(), "x"))
    assert_blocks(results, (x.cumsum(1), 2 * x, 2 * x))
