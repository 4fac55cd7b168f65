import itertools

import jax.numpy as jnp
import numpy as np
import pytest
from harness import assert_same, check, check_numpy, identically, run
from inputs import ALL_TYPES, ONE_OF_EACH_SIZE, edges, small, varied
from jax import lax


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_edge_values_move_unchanged(dtype):
    def program(xp, x):
        return x, x[::-1], xp.concatenate([x, x[1:]]), xp.asarray(edges(dtype))

    check_numpy(program, edges(dtype), within=identically)


@pytest.mark.parametrize("dtype", ONE_OF_EACH_SIZE)
def test_each_kind_of_movement(dtype):
    def program(xp, x):
        return {
            "transpose": x.transpose(2, 0, 1),
            "reshape": x.reshape(19, 15),
            "slice": x[1:, 2:4, 3:18],
            "strided slice": x[::2, 1::3, ::4],
            "reverse": x[::-1, :, ::-1],
            "broadcast inside": xp.broadcast_to(x[:, :1], (3, 6, 19)),
            "broadcast last": xp.broadcast_to(x[..., 4:5], (3, 5, 21)),
            "broadcast a scalar": xp.broadcast_to(x[1, 2, 3], (2, 35)),
            "pad": xp.pad(x, [(1, 0), (0, 2), (3, 4)], constant_values=1),
            "concatenate first": xp.concatenate([x, x[:1], x[1:]]),
            "concatenate last": xp.concatenate([x[..., :2], x, x[..., 7:]], axis=2),
        }

    check_numpy(program, varied(3, 5, 19, dtype=dtype))


def test_every_permutation():
    def program(xp, x):
        return {str(order): x.transpose(order) for order in itertools.permutations(range(4))}

    check_numpy(program, varied(3, 17, 2, 9))


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
def test_transposes_of_whole_and_ragged_tiles(dtype):
    def program(xp, arrays):
        return [xp.swapaxes(x, -1, -2) for x in arrays]

    shapes = [(64, 64), (33, 65), (130, 3), (2, 129), (3, 40, 50)]
    check_numpy(program, [varied(*shape, dtype=dtype) for shape in shapes])


def test_chains():
    def program(xp, x):
        padded = xp.pad(x, [(0, 1), (2, 0), (1, 1)], constant_values=7)
        joined = xp.concatenate([x, -x], axis=1)
        return {
            "reshape across a transpose": x.transpose(1, 2, 0).reshape(8, 30).T.reshape(5, 48),
            "reshape of a strided slice": x[:, ::2, 1::3].reshape(9, 4)[::-1],
            "slice of a reshape": x.reshape(16, 15)[3:14:2, 4:],
            "reshape of a broadcast": xp.broadcast_to(x[:, None, 0], (4, 3, 10)).reshape(8, 15),
            "slice of the padding alone": padded[4:, :2],
            "slice of the inside alone": padded[:4, 2:, 1:-1],
            "reshape of a pad": padded.reshape(20, 24).T[::-1],
            "pad of a pad": xp.pad(padded[::-1] * 2, 1, constant_values=-1),
            "slice across a seam": joined[:, 3:10:2],
            "slice of one piece": joined[:, 7:],
            "concatenate of concatenates": xp.concatenate([joined, joined[::-1]], axis=2).ravel(),
            "pieces side by side": sum(xp.split(joined, 4, axis=1)),
            "itself transposed": x[:, :, :6] - x[:, :, :6].transpose(0, 2, 1),
            "roll": xp.roll(x, (1, -3), axis=(0, 2)),
            "tile": xp.tile(x[0], (2, 3)),
            "repeat": xp.repeat(x, 3, axis=2),
            "stack last": xp.stack([x, x + 1, x * 2], axis=-1),
            "many pieces": xp.concatenate([x[:, i % 6, : 1 + i % 7] + i for i in range(40)], 1),
            "reflect": xp.pad(x, 2, mode="reflect"),
            "triangle": xp.tril(x, 1),
            "diagonal": xp.diagonal(x, 1, 1, 2),
            "depth to space": x.reshape(2, 2, 6, 10).transpose(2, 0, 3, 1).reshape(12, 20),
        }

    check_numpy(program, varied(4, 6, 10))


def test_negative_and_interior_padding():
    def program(x, fill):
        paddings = [
            [(0, 0, 1), (0, 0, 2)],
            [(-1, 2, 0), (3, -2, 0)],
            [(-2, -1, 2), (-3, 5, 1)],
            [(2, -5, 0), (-9, 3, 0)],
            [(-5, 0, 0), (0, 0, 0)],
        ]
        results = {str(padding): lax.pad(x, fill, padding) for padding in paddings}
        return results, lax.pad(x, fill, paddings[0])[::2, 1::2].T

    check(program, varied(5, 9), np.float32(-8))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_streams_that_take_turns(dtype):
    def program(x, y):
        return {
            "two": jnp.stack([x, y], -1),
            "three": jnp.stack([x, y, x + y], -1).reshape(3, -1)[:, 1:],
            "four": jnp.stack([x[:, ::-1], y, -x, x * y], -1) > 0,
            "repeated": jnp.repeat(x, 2, -1)[:, :-1],
            "spaced": lax.pad(x, y[0, 0], [(0, 0, 0), (2, 1, 2)]),
            "reversed and padded": jnp.pad(x[:, ::-1], [(0, 0), (3, 6)]),
        }

    check(program, small(3, 41, dtype=dtype), small(3, 41, dtype=dtype, seed=1))


def test_iota():
    def program(x):
        dtypes = ["int8", "uint32", "float16", "bfloat16", "float32"]
        results = {dtype: lax.iota(dtype, 100) for dtype in dtypes}
        along = [lax.broadcasted_iota("int32", x.shape, axis) for axis in range(3)]
        return results, along, x * along[1] + along[2].reshape(19, 5, 3).T, jnp.eye(5, 7, 1)

    check(program, small(3, 5, 19))


def test_empty_arrays():
    def program(xp, empty, x):
        return {
            "argument": empty,
            "arithmetic": xp.exp(empty) + x[0],
            "reshape": empty.T.reshape(2, 0, 5),
            "slice": x[2:2],
            "concatenate": xp.concatenate([empty, x, empty]),
            "pad": xp.pad(empty, 1, constant_values=3),
            "sum of none": empty.sum(0),
            "no sums": empty.sum(1),
            "maximum of none": empty.max(initial=-np.inf),
            "no products to add": empty.T @ empty,
            "no rows": empty @ x.T,
            "cumsum": empty.cumsum(0),
            "no indices": x[xp.zeros(0, "int32")],
        }

    check_numpy(program, small(0, 3), small(4, 3))


def test_scalars_and_dimensions_of_one():
    def program(xp, scalar, x):
        return scalar * 2, scalar.reshape(1, 1), scalar.sum(), x.reshape(()) + scalar, x.T @ x

    check_numpy(program, np.array(3, "float32"), np.array([[2]], "float32"))


def test_results_that_are_arguments_constants_or_each_other():
    def program(xp, x, _unused):
        y = x + 1
        return x, x, y, y, y.reshape(-1), xp.asarray(varied(7, 3)), xp.zeros((2, 3), "int32")

    check_numpy(program, varied(4, 5), varied(3))


def test_high_rank():
    def program(xp, x):
        return x.transpose(7, 0, 5, 2, 6, 1, 4, 3)[..., ::-1] + x[0, 0, 0, :, 0, 0, 0, 0]

    check_numpy(program, varied(2, 3, 2, 3, 1, 2, 3, 2))


def test_a_program_with_hundreds_of_arguments():
    arrays = [small(5, seed=seed) for seed in range(300)]
    assert_same(run(sum, arrays), sum(arrays))


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "int8"])
@pytest.mark.parametrize("shape", [(2, 37, 141), (2, 64, 128), (3, 3, 500), (2, 300, 5)])
def test_transposes_in_tiles(shape, dtype):
    def program(x, y):
        turned = x.swapaxes(1, 2)
        return turned + y, jnp.where(turned > 0, turned[::-1], y), x.transpose(2, 0, 1)

    x = small(*shape, dtype=dtype)
    check(program, x, small(*x.swapaxes(1, 2).shape, dtype=dtype, seed=1))
