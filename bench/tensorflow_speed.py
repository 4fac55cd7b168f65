"""Time Keras's fit and eager ops on Kermes, beside TensorFlow's own CPU device.

Run it with a Python that has TensorFlow and Kermes, and with KERMES_BACKEND=host if there is no
card. The devices take turns, and each figure is the median of the rounds, after one that compiles.
"""

import argparse
import itertools
import runpy
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

Jit = bool | str

recommend = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "recommend.py"))
random = np.random.default_rng(0)
BATCH_SIZE, STEPS, CALLS = 64, 30, 2000
ROWS, POSITIONS = 2048, 200
SAMPLES = BATCH_SIZE * STEPS
# Each device with its default, and then the CPU with XLA.
SIDES: list[tuple[str, Jit]] = [("KERMES:0", "auto"), ("CPU:0", False), ("CPU:0", True)]

# Does some work, waits for it, and gives the number of steps or calls.
Round = Callable[[], int]


def fitting(model: keras.Model, loss: object, x: object, y: object, jit: Jit) -> Round:
    model.compile("adam", loss, jit_compile=jit)

    def epoch() -> int:
        model.fit(x, y, BATCH_SIZE, shuffle=False, verbose=0)
        return STEPS

    return epoch


def classifying(shape: list[int], hidden: list[keras.Layer], jit: Jit) -> Round:
    model = keras.Sequential([keras.Input(shape), *hidden, layers.Dense(10)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    x = random.normal(size=[SAMPLES, *shape]).astype(np.float32)
    return fitting(model, loss, x, random.integers(10, size=SAMPLES), jit)


def cnn(jit: Jit) -> Round:
    hidden = [layers.Conv2D(32, 3, activation="relu"), layers.MaxPooling2D()]
    hidden += [layers.Conv2D(64, 3, activation="relu"), layers.MaxPooling2D(), layers.Flatten()]
    return classifying([28, 28, 1], hidden, jit)


def lstm(jit: Jit) -> Round:
    return classifying([32, 32], [layers.LSTM(128)], jit)


def recommender(jit: Jit) -> Round:
    users, items, scores = recommend["generate_ratings"](6000, 4000, SAMPLES)
    return fitting(recommend["build_model"](6000, 4000), "mse", (users, items), scores, jit)


def eager_add(_: Jit) -> Round:
    one = tf.ones([16])

    def calls() -> int:
        total = one
        for _ in range(CALLS):
            total = tf.add(total, one)
        total.numpy()
        return CALLS

    return calls


def eager_loop(step: Callable[[tf.Tensor, int], tf.Tensor]) -> Callable[[Jit], Round]:
    """No position is used twice, in any round."""

    def prepare(_: Jit) -> Round:
        x = tf.constant(random.normal(size=[ROWS, 8]), tf.float32)
        positions = itertools.cycle(random.permutation(ROWS - 4).tolist())

        def calls() -> int:
            for i in itertools.islice(positions, POSITIONS):
                step(x, i).numpy()
            return POSITIONS

        return calls

    return prepare


def sliced(x: tf.Tensor, i: int) -> tf.Tensor:
    return tf.reduce_sum(x[i : i + 4, 2:6])


def masked(x: tf.Tensor, i: int) -> tf.Tensor:
    return tf.reduce_mean(tf.square(tf.boolean_mask(x, np.arange(ROWS) <= i)))


def measure(
    prepare: Callable[[Jit], Round], sides: list[tuple[str, Jit]], rounds: int
) -> list[tuple[float, float]]:
    """For each side, the seconds of the first round, and the median seconds of a step after it."""
    work = []
    seconds: list[list[float]] = [[] for _ in sides]
    for device, jit in sides:
        with tf.device(device):
            work.append(prepare(jit))
    for _ in range(1 + rounds):
        for (device, _jit), run, times in zip(sides, work, seconds, strict=True):
            with tf.device(device):
                start = time.perf_counter()
                count = run()
                times.append(time.perf_counter() - start)
    return [(times[0], statistics.median(times[1:]) / count) for times in seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = max(parser.parse_args().rounds, 1)
    devices = tf.config.list_physical_devices("KERMES")
    if not devices:
        sys.exit("TensorFlow runs without Kermes. If there is no card, set KERMES_BACKEND=host.")
    kind = tf.config.experimental.get_device_details(devices[0])["device_name"]
    print(f"TensorFlow {tf.__version__}, Keras {keras.__version__}, Kermes on {kind}\n")

    print("| Work | Kermes | CPU | Ratio | CPU with jit_compile | First round, Kermes / CPU |")
    print("|---|---|---|---|---|---|")
    for name, prepare, sides in [
        ("A step of `fit`, CNN", cnn, SIDES),
        ("A step of `fit`, LSTM", lstm, SIDES),
        ("A step of `fit`, recommender", recommender, SIDES),
        ("A step of `fit`, CNN, op by op", cnn, [("KERMES:0", False), SIDES[1]]),
        ("A cached eager `tf.add`", eager_add, SIDES[:2]),
        ("An eager slice at a new offset, summed", eager_loop(sliced), SIDES[:2]),
        ("An eager mask of a new length, squared and averaged", eager_loop(masked), SIDES[:2]),
    ]:
        (first, ours), (cpu_first, cpu), *compiled = measure(prepare, sides, rounds)
        cells = [name, f"{ours * 1e3:.3f} ms", f"{cpu * 1e3:.3f} ms", f"{ours / cpu:.2f}"]
        cells += [f"{compiled[0][1] * 1e3:.3f} ms" if compiled else ""]
        print(f"| {' | '.join(cells)} | {first:.1f} s / {cpu_first:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
