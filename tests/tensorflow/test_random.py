"""tf.random: a seed gives the CPU's numbers, and draws without one differ."""

import numpy as np
import pytest
import tensorflow as tf
from reference import MODES, assert_close, check, device_type, in_mode

FLOATS = [tf.float16, tf.bfloat16, tf.float32, tf.float64]
DRAWS = {
    **{f"uniform-{t.name}": lambda t=t: tf.random.uniform([3, 5], dtype=t) for t in FLOATS},
    **{f"normal-{t.name}": lambda t=t: tf.random.normal([3, 5], dtype=t) for t in FLOATS},
    "int32": lambda: tf.random.uniform([7], -5, 2**31 - 1, tf.int32),
    "int64": lambda: tf.random.uniform([7], -(2**40), 9, tf.int64),
    "scalar": lambda: tf.random.normal([]),
    "empty": lambda: tf.random.normal([0, 3]),
}
ON_CPU = {
    "truncated_normal": lambda: tf.random.truncated_normal([5]),
    "shuffle": lambda: tf.random.shuffle(tf.range(9)),
    "categorical": lambda: tf.random.categorical([[0.0, 1.0, 2.0]], 9),
    "gamma": lambda: tf.random.gamma([3], 2.0),
}


@pytest.fixture(autouse=True)
def unseeded():
    yield
    tf.random.set_seed(None)


def twice_from_seed(draw, mode):
    tf.random.set_seed(7)
    function = in_mode(draw, mode)
    return [function(), function()]


@pytest.mark.parametrize("mode", ["eager", "graph"])
@pytest.mark.parametrize("name", [*DRAWS, *ON_CPU])
def test_a_seed_gives_the_numbers_of_the_cpu(name, mode):
    draw = (DRAWS | ON_CPU)[name]
    with tf.device("CPU:0"):
        expected = twice_from_seed(draw, mode)
    actual = twice_from_seed(draw, mode)
    assert_close(actual, expected)
    np.testing.assert_array_equal(twice_from_seed(draw, mode), actual)


@pytest.mark.card
def test_a_seed_repeats_compiled_draws():
    draws, again = (twice_from_seed(DRAWS["normal-float32"], "jit") for _ in range(2))
    np.testing.assert_array_equal(draws, again)
    tf.random.set_seed(8)
    other = in_mode(DRAWS["normal-float32"], "jit")()
    assert len(np.unique([*again, other])) == 45


@pytest.mark.parametrize(
    "draw",
    [
        lambda: tf.raw_ops.RandomUniform(shape=[3], dtype=tf.float32),
        lambda: tf.raw_ops.RandomStandardNormal(shape=[3], dtype=tf.float32),
        lambda: tf.raw_ops.RandomUniformInt(shape=[3], minval=0, maxval=9),
    ],
)
def test_draws_are_made_on_the_device(draw):
    assert device_type(draw().device) == "KERMES"


@pytest.mark.card
@pytest.mark.parametrize("mode", MODES)
def test_draws_without_a_seed_differ(mode):
    # In float32, two of them might be equal by chance.
    draw = in_mode(lambda: [tf.random.normal([8], dtype=tf.float64) for _ in range(2)], mode)
    numbers = np.array([draw(), draw()])
    assert len(np.unique(numbers)) == numbers.size


@pytest.mark.card
@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_stateless(mode):
    def draw(seed):
        return (
            tf.random.stateless_uniform([5], seed),
            tf.random.stateless_normal([5], seed),
            tf.random.stateless_uniform([5], seed, 3, 99, tf.int32),
            tf.random.stateless_uniform([5], seed, None, None, tf.int64),
        )

    check(draw, [1, 2], mode=mode, on_cpu=["StatelessRandomGetKeyCounter"])


def test_generator():
    def draw():
        generator = tf.random.Generator.from_seed(3)
        return generator.normal([5]), generator.uniform([5]), generator.split(2)[1].normal([2])

    check(draw, on_device=["RngReadAndSkip", "StatelessRandomNormalV2"])


def test_a_compiled_generator_repeats():
    generator = tf.random.Generator.from_seed(3)
    draw = in_mode(lambda: generator.normal([4000]), "jit")
    first, second = draw(), draw()
    generator.reset_from_seed(3)
    np.testing.assert_array_equal(draw(), first)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1
    np.testing.assert_allclose([np.mean(first), np.std(first)], [0, 1], atol=0.1)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: tf.random.normal([-1]), "negative dimension"),
        (lambda: tf.random.normal([2**30] * 3), "too large"),
        (lambda: tf.random.uniform([2], 3, 3, tf.int32), "minval < maxval"),
    ],
)
def test_bad_requests_are_refused(draw, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        draw()
