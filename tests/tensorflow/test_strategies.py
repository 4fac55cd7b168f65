"""The strategies of one process train on both devices as one CPU does."""

import copy
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
import training
from reference import assert_close, devices_that_ran, floats, in_mode, placements, short_name

BOTH = ["KERMES:0", "KERMES:1"]
Mirrored = tf.distribute.MirroredStrategy
CentralStorage = tf.distribute.experimental.CentralStorageStrategy
in_each_mode = pytest.mark.parametrize("mode", ["eager", "graph"])
expected_losses = functools.cache(training.train_on_the_cpu)


def check_training(strategy, model_class=training.Model, in_graph=True):
    with strategy.scope():
        model = model_class()
    with placements() as ran:
        losses = training.train(strategy, model, in_graph)
    np.testing.assert_allclose(losses, expected_losses(), rtol=1e-5)
    return model, ran


def per_replica(strategy, *values):
    def place(replica):
        with tf.device(BOTH[replica.replica_id_in_sync_group]):
            return tf.identity(values[replica.replica_id_in_sync_group])

    return strategy.experimental_distribute_values_from_function(place)


def run_on_both(mode, function, *values):
    """Each replica's result, given its one of `values`."""
    strategy = Mirrored()
    run = in_mode(lambda x: strategy.run(function, [x]), mode)
    return strategy.experimental_local_results(run(per_replica(strategy, *values)))


def all_reduce(op):
    return lambda x: tf.distribute.get_replica_context().all_reduce(op, x)


@pytest.mark.card
@pytest.mark.parametrize("in_graph", [True, False])
def test_mirrored_training(in_graph):
    model, ran = check_training(Mirrored(), in_graph=in_graph)
    assert devices_that_ran("MatMul", ran) == BOTH
    assert set(BOTH) <= set(devices_that_ran("AddN", ran))  # strategy.reduce adds on the CPU.
    for variable in model.variables:
        assert [short_name(mirror.device) for mirror in variable.values] == BOTH
        np.testing.assert_array_equal(*(mirror.numpy() for mirror in variable.values))


def test_training_with_compiled_gradients():
    class Compiled(training.Model):
        gradients = tf.function(training.Model.gradients, jit_compile=True, autograph=False)

    _, ran = check_training(Mirrored(), Compiled)
    assert devices_that_ran("AssignAddVariableOp", ran) == BOTH
    assert not devices_that_ran("MatMul", ran)


@pytest.mark.parametrize(
    "reduction",
    [
        tf.distribute.NcclAllReduce,
        tf.distribute.HierarchicalCopyAllReduce,
        tf.distribute.ReductionToOneDevice,
    ],
)
def test_training_that_was_set_up_for_gpus(reduction):
    _, ran = check_training(Mirrored(["/gpu:0", "GPU:1"], reduction()))
    assert devices_that_ran("MatMul", ran) == BOTH


def test_central_storage_training():
    model, ran = check_training(CentralStorage())
    assert devices_that_ran("MatMul", ran) == BOTH
    assert {short_name(variable.device) for variable in model.variables} == {"CPU:0"}


@pytest.mark.parametrize(
    ("accelerators", "expected"),
    [(None, BOTH), ({"GPU": 1}, BOTH[:1]), ({"KERMES": 1}, BOTH[:1]), ({"GPU": 0}, ["CPU:0"])],
)
def test_a_resolver_may_say_how_many_devices(accelerators, expected):
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec({}), num_accelerators=accelerators
    )
    strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver)
    assert list(map(short_name, strategy.extended.worker_devices)) == expected


def fit(steps_per_execution=1):
    keras.utils.set_random_seed(0)
    normalise = keras.layers.BatchNormalization(synchronized=True, momentum=0.5)
    hidden = [keras.layers.Dense(4, use_bias=False), normalise, keras.layers.ReLU()]
    model = keras.Sequential([keras.Input([5]), *hidden, keras.layers.Dense(1)])
    model.compile("adam", "mse", jit_compile=False, steps_per_execution=steps_per_execution)
    x, y = floats(16, 5), floats(16, 1)
    history = model.fit(x, y, batch_size=8, epochs=2, shuffle=False, verbose=0)
    tf.random.set_seed(None)
    results = [history.history["loss"], model.evaluate(x, y, verbose=0), *model.get_weights()]
    return [*results, model.predict(x, verbose=0)]


@functools.cache
def fit_on_the_cpu():
    with tf.device("CPU:0"):
        return fit()


@pytest.mark.parametrize("steps_per_execution", [pytest.param(1, marks=pytest.mark.card), 2])
def test_keras_with_synchronised_batch_norm(steps_per_execution):
    expected = fit_on_the_cpu()
    with Mirrored().scope(), placements() as ran:
        actual = fit(steps_per_execution)
    assert devices_that_ran("MatMul", ran) == BOTH
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)


@in_each_mode
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float64", "int32", "int64", "complex64"])
def test_all_reduce(mode, dtype):
    x, y = (tf.cast(row, dtype) for row in ([1, 2, 3], [10, 20, 40]))
    with placements() as ran:
        sums = run_on_both(mode, all_reduce("SUM"), x, y)
    assert devices_that_ran("AddN", ran) == BOTH[:1]
    assert_close(sums, [tf.cast([11, 22, 43], dtype)] * 2)
    if dtype != "int32":  # TensorFlow keeps these in host memory.
        assert [short_name(total.backing_device) for total in sums] == BOTH


@pytest.mark.card
@in_each_mode
def test_each_device_adds_a_share_of_a_large_tensor(mode):
    x, y = floats(2, 131073), floats(2, 131073, seed=1)
    with placements() as ran:
        means = run_on_both(mode, all_reduce("MEAN"), x, y)
    np.testing.assert_array_equal(means, [(x + y) / 2] * 2)
    assert devices_that_ran("AddN", ran) == BOTH


@in_each_mode
def test_all_gather_of_unequal_parts_and_its_gradient(mode):
    def gather(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            whole = tf.distribute.get_replica_context().all_gather(x, axis=1)
            squares = whole * whole
        return whole, tape.gradient(squares, x)

    parts = floats(2, 1), floats(2, 3)
    for (whole, gradient), part in zip(run_on_both(mode, gather, *parts), parts, strict=True):
        np.testing.assert_array_equal(whole, np.concatenate(parts, 1))
        np.testing.assert_array_equal(gradient, 4 * part)


@in_each_mode
def test_reduce_and_gather(mode):
    strategy = Mirrored()

    def combine(x):
        return strategy.reduce("MEAN", x, axis=0), strategy.gather(x, axis=0)

    mean, whole = in_mode(combine, mode)(per_replica(strategy, [1.0, 2.0], [6.0]))
    assert (mean.numpy(), whole.numpy().tolist()) == (3, [1, 2, 6])


@in_each_mode
@pytest.mark.parametrize("synchronization", ["ON_READ", "ON_WRITE"])
@pytest.mark.parametrize(
    ("aggregation", "expected"), [("SUM", 8), ("MEAN", 4), ("ONLY_FIRST_REPLICA", 3)]
)
def test_variables_that_aggregate(mode, synchronization, aggregation, expected):
    strategy = Mirrored()
    with strategy.scope():
        total = tf.Variable(
            0.0,
            synchronization=tf.VariableSynchronization[synchronization],
            aggregation=tf.VariableAggregation[aggregation],
        )
    add = in_mode(lambda x: strategy.run(lambda x: total.assign_add(x) + 0, [x]), mode)
    add(per_replica(strategy, 3.0, 5.0))
    assert total.numpy() == expected


def test_replicas_read_the_total_of_a_variable_as_metrics_do():
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    with strategy.scope():
        total = tf.Variable(
            0.0,
            synchronization=tf.VariableSynchronization.ON_READ,
            aggregation=tf.VariableAggregation.SUM,
        )

    def add_and_read(x):
        total.assign_add(x)
        with tf.__internal__.distribute.variable_sync_on_read_context():
            return tf.convert_to_tensor(total)

    totals = in_mode(strategy.run, "graph")(add_and_read, [per_replica(strategy, 3.0, 5.0)])
    np.testing.assert_array_equal(totals.values, [8, 8])


def test_a_loop_over_a_dataset_within_a_function():
    strategy = Mirrored()
    dataset = strategy.distribute_datasets_from_function(
        lambda _: tf.data.Dataset.range(7).batch(2)
    )

    @tf.function
    def add_up(dataset):
        total = tf.constant(0, tf.int64)
        for batch in dataset:
            sums = strategy.run(lambda x: all_reduce("SUM")(tf.reduce_sum(x)), [batch])
            total += strategy.experimental_local_results(sums)[1]
        return total

    assert add_up(dataset).numpy() == 21
    assert [short_name(part.device) for part in next(iter(dataset)).values] == BOTH


def test_a_copy_of_a_strategy_reduces_too():
    strategy = copy.deepcopy(Mirrored())
    sums = strategy.run(all_reduce("SUM"), [per_replica(strategy, 1.0, 2.0)])
    np.testing.assert_array_equal(strategy.experimental_local_results(sums), [3, 3])


def test_each_replica_compiles_a_function_that_does_not_synchronise():
    strategy = Mirrored()
    with strategy.scope():
        variable = tf.Variable(2.0)
    scale = in_mode(lambda x: variable * x, "jit")
    results = strategy.run(scale, [per_replica(strategy, 3.0, 5.0)]).values
    assert [(x.numpy(), short_name(x.device)) for x in results] == [(6, BOTH[0]), (10, BOTH[1])]


def test_a_single_replica_compiles_its_whole_step():
    strategy = Mirrored(["KERMES:1"])
    with strategy.scope():
        model = training.Model()
    model.step = in_mode(model.step, "jit")
    np.testing.assert_allclose(training.train(strategy, model), expected_losses(), rtol=1e-5)


def test_a_compiled_function_cannot_span_devices():
    with pytest.raises(NotImplementedError, match=r"cannot combine.*Compile a function that"):
        run_on_both("graph", in_mode(all_reduce("SUM"), "jit"), 1.0, 2.0)
    with pytest.raises(NotImplementedError, match=r"cannot call strategy\.run"):
        run_on_both("jit", tf.square, 1.0, 2.0)


def test_a_failure_in_one_replica_ends_the_step():
    def step(x):
        return all_reduce("SUM")(tf.debugging.check_numerics(x, "not a number"))

    with pytest.raises(tf.errors.InvalidArgumentError, match="not a number"):
        run_on_both("graph", step, 1.0, np.nan)
    np.testing.assert_array_equal(run_on_both("graph", step, 1.0, 2.0), [3, 3])


@pytest.mark.parametrize("strategy", [Mirrored, CentralStorage])
def test_a_device_that_is_not_there(strategy):
    with pytest.raises(ValueError, match="needs 3 KERMES devices, and has 2"):
        strategy(["GPU:0", "GPU:2"])


@pytest.mark.parametrize(
    ("op", "mode", "message"),
    [
        ("CollectiveReduceV2", "eager", "Use the all_reduce or all_gather"),
        ("CollectiveGatherV2", "graph", "Use the all_reduce or all_gather"),
        ("CollectiveReduceV2", "jit", "cannot hold a collective"),
    ],
)
def test_raw_collectives_are_refused(op, mode, message):
    keys = {"group_size": 2, "group_key": 1000, "instance_key": 1, "ordering_token": []}
    if op == "CollectiveReduceV2":
        keys |= {"merge_op": "Add", "final_op": "Id"}

    def alone(x):
        with tf.device("KERMES:0"):
            return getattr(tf.raw_ops, op)(input=x, **keys)

    with pytest.raises(tf.errors.UnimplementedError, match=message):
        in_mode(alone, mode)(tf.ones(2))
