"""Keras's steps with default settings: the CPU's results and errors, from few compiled programs."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from reference import floats, placements

X, IDS, LABELS = floats(10, 4), np.arange(30).reshape(10, 3) % 7, np.arange(10) % 3
CROSSENTROPY = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
# What a step does outside its clusters.
GLUE = {"VarHandleOp", "ReadVariableOp", "AssignVariableOp", "IteratorGetNext"}


@pytest.fixture(autouse=True)
def unseeded():
    yield
    tf.random.set_seed(None)


def model_of(*hidden, loss=CROSSENTROPY, optimizer="adam", **options):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([*(make() for make in hidden), layers.Flatten(), layers.Dense(3)])
    model.compile(optimizer, loss, **options)
    return model


def fit(model, x, y=LABELS, **options):
    """The last batch is short, so a step is traced with a batch of unknown size too."""
    return model.fit(x, y, 4, shuffle=False, verbose=0, **options).history


def compare(build, x, y=LABELS):
    """Gives the ops that ran outside clusters in a step."""

    def results(model):
        history = fit(model, x, y)
        return model, [*history.values(), model.predict(x, verbose=0), *model.get_weights()]

    with tf.device("CPU:0"):
        _, expected = results(build())
    model, actual = results(build())
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)
    batches = iter(tf.data.Dataset.from_tensor_slices((x, y)).batch(4))
    model.make_train_function(force=True)  # Placements show only as a function is made.
    with placements() as ran:
        model.train_function(batches)
    return (ran["KERMES"] | ran["CPU"]) - GLUE


def dense():
    return layers.Dense(5, "relu")


def embedding():
    return layers.Embedding(7, 4)


def apply(function):
    return lambda: layers.Lambda(function, output_shape=lambda shape: shape)


WHOLE = {
    "seeds": ([dense, lambda: layers.Dropout(0.3), lambda: layers.GaussianNoise(0.1)], X),
    "loops": ([embedding, lambda: layers.SimpleRNN(3, "relu", recurrent_dropout=0.2)], IDS),
    "images": (
        [
            lambda: layers.Conv2D(2, 2, activation="elu"),
            layers.MaxPooling2D,
            lambda: layers.UpSampling2D(interpolation="bilinear"),
        ],
        floats(10, 5, 5, 1),
    ),
    "branches": ([dense, apply(lambda x: tf.cond(x[0, 0] > 0, lambda: x * x, lambda: -x))], X),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.card] * (name == "seeds")) for name in WHOLE]
)
def test_a_step_is_one_cluster(name):
    hidden, x = WHOLE[name]
    assert not compare(lambda: model_of(*hidden, metrics=["accuracy"]), x)


def test_a_step_that_accumulates_gradients_is_one_cluster():
    def build():
        return model_of(dense, optimizer=keras.optimizers.Adam(gradient_accumulation_steps=2))

    assert not compare(build, X)


def test_a_step_that_scales_its_loss_is_one_cluster():
    def build():
        return model_of(
            dense, optimizer=keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD())
        )

    assert not compare(build, X)


def median(wanted, got):
    return tf.reshape(tf.numpy_function(np.median, [got], tf.float32), ())


def printed(x):
    tf.print("sum", tf.reduce_sum(x), output_stream="file:///dev/null")
    return x


def by_determinant(x):
    return x * tf.linalg.det(tf.reshape(x, [-1, 2, 2]))[:, None]


def resized(**options):
    return lambda: layers.Resizing(4, 4, **options)


AROUND = {
    "PrintV2": ([dense, apply(printed)], X),
    "MatrixDeterminant": ([lambda: layers.Dense(4), apply(by_determinant)], X),
    "ResizeBicubic": (
        [lambda: layers.Dense(2), resized(interpolation="bicubic")],
        floats(10, 6, 6, 1),
    ),
    "ScaleAndTranslate": ([lambda: layers.Dense(2), resized(antialias=True)], floats(10, 6, 6, 1)),
    "Where": ([dense, apply(lambda x: x * tf.reduce_mean(x[x > 0]))], X),
    "RandomUniform": ([dense, apply(lambda x: x * tf.random.uniform([5], seed=3))], X),
}


@pytest.mark.parametrize("op", AROUND)
def test_a_step_is_compiled_around(op):
    hidden, x = AROUND[op]
    alone = compare(lambda: model_of(*hidden), x)
    assert op in alone
    assert not alone & {"Sqrt", "BiasAdd", "SparseSoftmaxCrossEntropyWithLogits"}


def with_a_list_in_a_branch(x):
    return tf.cond(x[0, 0] > 0, lambda: tf.map_fn(tf.tanh, x), lambda: x)


def with_a_long_chain_of_shapes(x):
    return x * tf.cast(functools.reduce(tf.add, [tf.shape(x)[0], *[0] * 400]), x.dtype)


@pytest.mark.parametrize("function", [with_a_list_in_a_branch, with_a_long_chain_of_shapes])
def test_awkward_graphs(function):
    assert "Sqrt" not in compare(lambda: model_of(dense, apply(function)), X)


def guarded_row(x):
    """XLA compiles the branch that a short batch does not take."""
    return x + tf.cond(tf.shape(x)[0] > 3, lambda: x[3], lambda: x[0])


def growing(x):
    _, rows = tf.while_loop(
        lambda i, _: i < 2,
        lambda i, y: (i + 1, tf.concat([y, y], 0)),
        (0, tf.stop_gradient(x)),
        (tf.TensorShape([]), tf.TensorShape([None, 5])),
    )
    return x + tf.reduce_mean(rows, 0)


@pytest.mark.parametrize(("function", "steps_per_execution"), [(guarded_row, 1), (growing, 2)])
def test_a_batch_that_xla_refuses_runs_op_by_op(function, steps_per_execution):
    with pytest.warns(UserWarning, match="op by op"):
        compare(
            lambda: model_of(dense, apply(function), steps_per_execution=steps_per_execution), X
        )


def test_a_metric_in_numpy():
    assert compare(lambda: model_of(dense, metrics=[median]), X) == {"PyFunc"}


def test_sparse_inputs():
    def build():
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input([4], sparse=True), dense(), layers.Dense(3)])
        model.compile("adam", CROSSENTROPY)
        return model

    alone = compare(build, tf.sparse.from_dense(X * (X > 0)))
    assert any("Segment" in op or "SparseTensorDense" in op for op in alone)
    assert not alone & {"Sqrt", "SparseSoftmaxCrossEntropyWithLogits"}


def test_ctc_after_a_recurrent_layer():
    def build():
        keras.utils.set_random_seed(0)
        model = keras.Sequential([layers.GRU(4, return_sequences=True)])
        model.compile("adam", "ctc")
        return model

    assert "Sqrt" not in compare(build, floats(10, 5, 2), IDS[:, :2] % 3 + 1)


def bad_ids(row):
    ids = IDS.copy()
    ids[row, 1] = 7
    return ids


@pytest.mark.card
@pytest.mark.parametrize(("optimizer", "steps_per_execution"), [("adam", 1), ("sgd", 2)])
def test_a_bad_id_stops_training_where_it_is(optimizer, steps_per_execution):
    stopped, clean = (
        model_of(embedding, optimizer=optimizer, steps_per_execution=steps_per_execution)
        for _ in range(2)
    )
    for model in stopped, clean:
        keras.utils.set_random_seed(0)
        model.build(IDS.shape)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"= 7 is not in \[0, 7\)"):
        fit(stopped, bad_ids(5), epochs=3)
    fit(clean, IDS[:4], LABELS[:4])
    assert stopped.optimizer.iterations == 1
    for got, wanted in zip(stopped.get_weights(), clean.get_weights(), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-6)
    assert np.isfinite(fit(stopped, IDS)["loss"]).all()
    assert stopped.optimizer.iterations == 4


def test_every_way_to_run_a_step_raises():
    model, ids, ended = model_of(embedding), bad_ids(-1), []
    saves = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ended.append(True))
    for run in (
        lambda: fit(model, ids, callbacks=[saves]),
        lambda: fit(model, IDS, validation_data=(ids, LABELS), callbacks=[saves]),
        lambda: model.evaluate(ids, LABELS, verbose=0),
        lambda: model.predict(ids, verbose=0),
        lambda: model.train_on_batch(ids, LABELS),
        lambda: model.test_on_batch(ids, LABELS),
        lambda: model.predict_on_batch(ids),
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match="is not in"):
            run()
    assert not ended


def below_two(x):
    tf.debugging.assert_less(x, 2.5, "too {large}")
    return x


def in_a_loop(x):
    return tf.map_fn(below_two, x)


def read_from_a_list(x):
    rows = tf.TensorArray(x.dtype, 4).unstack(tf.transpose(x))
    return x + rows.read(tf.cast(tf.abs(x[0, 0]), tf.int32))[:, None]


CHECKS = {
    "element 9 in a list with 4": read_from_a_list,
    r"too \{large\}.*\[9 9 9\.\.\.\]": below_two,
    r"too \{large\}": in_a_loop,
    "logs : Tensor had NaN": lambda x: x + tf.debugging.check_numerics(tf.math.log(3 - x), "logs"),
    "division by zero": lambda x: x + tf.cast(5 // (9 - tf.cast(x, tf.int32)), x.dtype),
}


@pytest.mark.parametrize("message", CHECKS)
def test_checks_hold_within_a_cluster(message):
    assert not compare(lambda: model_of(apply(CHECKS[message])), np.tanh(X))
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        fit(model_of(apply(CHECKS[message])), np.full_like(X, 9))


def test_an_effect_does_not_follow_a_failed_check():
    seen = []

    def noted(wanted, got):
        tf.py_function(seen.append, [got], [])
        return 0.0

    with pytest.raises(tf.errors.InvalidArgumentError, match="is not in"):
        fit(model_of(embedding, metrics=[noted]), bad_ids(5))
    assert len(seen) == 1


def test_a_table_on_the_cpu():
    def table():
        with tf.device("CPU:0"):
            layer = embedding()
            layer.build()
        return layer

    assert "BiasAdd" not in compare(lambda: model_of(table), IDS)


@pytest.mark.card
def test_each_replica_is_compiled():
    with tf.device("CPU:0"):
        expected = fit(model_of(embedding), IDS[:8], LABELS[:8], epochs=2)["loss"]
    with tf.distribute.MirroredStrategy().scope():
        model = model_of(embedding)
    with placements() as ran:
        np.testing.assert_allclose(
            fit(model, IDS[:8], LABELS[:8], epochs=2)["loss"], expected, 1e-4
        )
    assert not ran["KERMES:1"] & {"MatMul", "GatherV2", "Sqrt"}
    before = model.get_weights()
    with pytest.raises(tf.errors.InvalidArgumentError, match="is not in"):
        fit(model, bad_ids(3))
    for variable, wanted in zip(model.weights, before, strict=True):
        for copy in variable.value.values:
            np.testing.assert_array_equal(copy, wanted)


def test_a_saved_model_keeps_the_choice(tmp_path):
    model = model_of(embedding)
    fit(model, IDS)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.get_compile_config()["jit_compile"] == "auto"
    with pytest.raises(tf.errors.InvalidArgumentError, match="is not in"):
        fit(loaded, bad_ids(0))


def test_an_explicit_jit_compile_is_xlas():
    assert np.isfinite(fit(model_of(embedding, jit_compile=True), bad_ids(0))["loss"]).all()
