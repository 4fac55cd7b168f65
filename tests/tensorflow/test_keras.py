"""Keras models, from the same seed, follow the losses that they have on the CPU."""

import functools
import runpy
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from reference import check, device_type, floats, placements

recommend = runpy.run_path(Path(__file__).parents[2] / "examples" / "recommend.py")
LABELS = np.arange(8) % 3


def classifier(shape, *hidden):
    model = keras.Sequential([keras.Input(shape), *hidden, layers.Dense(3, dtype="float32")])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    return model, loss, floats(8, *shape), LABELS


def dense():
    return classifier([5], layers.Dense(6, "relu"), layers.LayerNormalization())


def cnn():
    features = [layers.Conv2D(2, 3, activation="relu"), layers.BatchNormalization()]
    return classifier([6, 6, 1], *features, layers.MaxPooling2D(), layers.Flatten())


def lstm():
    return classifier([3, 2], layers.LSTM(4))


def recommender():
    ratings = recommend["generate_ratings"](users=5, items=6, count=8)
    model = recommend["build_model"](users=5, items=6, width=4)
    return model, "mse", (ratings.users, ratings.items), ratings.scores


def fit(build, jit_compile):
    keras.utils.set_random_seed(0)
    model, loss, x, y = build()
    model.compile(keras.optimizers.Adam(0.01), loss, jit_compile=jit_compile)
    history = model.fit(x, y, batch_size=4, epochs=2, shuffle=False, verbose=0)
    return model, history.history["loss"], model(x)


@pytest.fixture(autouse=True)
def unseeded():
    yield
    tf.random.set_seed(None)


@functools.cache
def fit_on_the_cpu(build, policy):
    with tf.device("CPU:0"):
        return fit(build, jit_compile=False)[1:]


def compare(build, jit_compile, tolerance=1e-4):
    expected_losses, expected_outputs = fit_on_the_cpu(build, keras.config.dtype_policy().name)
    with placements() as ran:
        model, losses, outputs = fit(build, jit_compile)
    assert not model.jit_compile
    assert ("Sqrt" in ran["KERMES"]) == (not jit_compile)  # Adam's, if it runs alone.
    assert {device_type(weight.value.device) for weight in model.weights} == {"KERMES"}
    assert not ran["CPU"] & {"MatMul", "Conv2D", "Mul", "AddV2", "Tanh", "Sqrt"}
    assert losses[1] < losses[0]
    np.testing.assert_allclose(losses, expected_losses, rtol=tolerance)
    np.testing.assert_allclose(outputs, expected_outputs, atol=10 * tolerance)
    return model


@pytest.mark.card
@pytest.mark.parametrize("build", [cnn, lstm, recommender])
def test_compiled_as_keras_chooses(build):
    compare(build, "auto")


@pytest.mark.parametrize("build", [dense, cnn, lstm, recommender])
def test_op_by_op(build):
    compare(build, False)


@pytest.mark.parametrize(
    ("policy", "tolerance"), [("mixed_float16", 5e-3), ("mixed_bfloat16", 3e-2)]
)
def test_mixed_precision(policy, tolerance):
    keras.mixed_precision.set_global_policy(policy)
    try:
        model = compare(dense, "auto", tolerance)
    finally:
        keras.mixed_precision.set_global_policy("float32")
    assert model.layers[0].compute_dtype == policy.removeprefix("mixed_")


@pytest.mark.parametrize("dropout", [0, 0.1])  # Keras has other code for a layer that has some.
def test_attention_is_fused(dropout, tmp_path):
    x, mask = floats(2, 40, 32), floats(2, 40, 40) > 0

    def new_layer():
        layer = layers.MultiHeadAttention(2, 16, dropout=dropout)
        layer.build(x.shape, x.shape)
        return lambda x, mask: layer(x, x, attention_mask=mask, use_causal_mask=True)

    check(new_layer(), x, mask, mode="jit")
    with tf.device("CPU:0"):  # TensorFlow shows its HLO only for devices of its own.
        function = tf.function(new_layer(), jit_compile=True, autograph=False)
        lower = function.experimental_get_compiler_ir(tf.constant(x), tf.constant(mask))
        (tmp_path / "program").write_bytes(lower(stage="hlo_serialized"))
    command = [Path(sys.executable).with_name("kermes"), "compile", tmp_path / "program"]
    printed = subprocess.check_output([*command, "--target", "host", "--emit", "ir"], text=True)
    assert "= attention " in printed


def test_the_example_learns_from_a_file(tmp_path, capsys):
    users, items, scores = recommend["generate_ratings"](users=20, items=15, count=640)
    rows = (f"user {u},{i},{s:.2f},0\n" for u, i, s in zip(users, items, scores, strict=True))
    (tmp_path / "ratings.csv").write_text("userId,movieId,rating,timestamp\n" + "".join(rows))
    error, baseline = recommend["main"]([str(tmp_path / "ratings.csv"), "--epochs", "30"])
    assert error < 0.8 * baseline
    assert "KERMES:0" in capsys.readouterr().out


@pytest.mark.parametrize("text", ["", "a,b\n", "a,b,1\na,c,high\n", "a,b,nan\n" * 20])
def test_the_example_refuses_a_bad_file(text, tmp_path):
    (tmp_path / "ratings.csv").write_text(text)
    with pytest.raises(SystemExit, match=r"ratings\.csv"):
        recommend["main"]([str(tmp_path / "ratings.csv")])
