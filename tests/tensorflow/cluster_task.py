"""One process of a cluster that TF_CONFIG describes: `cluster_task.py ROLE REPORT`."""

import json
import sys
from pathlib import Path

import tensorflow as tf
from reference import devices_that_ran, floats, placements

resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()


def mirrored_worker():
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    import training  # Keras is slow to import, and not every process needs it.

    with strategy.scope():
        model = training.Model(seed=resolver.task_id)  # The first worker's values must win.
        seen = tf.Variable(
            0,
            synchronization=tf.VariableSynchronization.ON_READ,
            aggregation=tf.VariableAggregation.SUM,
        )
    with placements() as ran:
        losses = training.train(strategy, model)

    large = floats(2, 131073)

    def exchange(number):
        replica = tf.distribute.get_replica_context()
        seen.assign_add(number)
        mean = replica.all_reduce("MEAN", tf.cast(number, tf.float32) * large)
        error = tf.reduce_max(tf.abs(mean - (strategy.num_replicas_in_sync + 1) / 2 * large))
        gathered = replica.all_gather(tf.fill([number], number), axis=0)
        return replica.all_reduce("SUM", number), gathered, error < 1e-5

    numbers = strategy.experimental_distribute_values_from_function(
        lambda replica: tf.constant(replica.replica_id_in_sync_group + 1)
    )
    exchanged = [
        strategy.experimental_local_results(run(exchange, [numbers]))
        for run in (strategy.run, tf.function(strategy.run, autograph=False))
    ]
    return {
        "losses": losses,
        "devices": devices_that_ran("MatMul", ran),
        "exchanged": tf.nest.map_structure(lambda x: x.numpy().tolist(), exchanged),
        "seen": int(seen.numpy()),
    }


def server():
    cluster, job, task = resolver.cluster_spec(), resolver.task_type, resolver.task_id
    _running = tf.distribute.Server(cluster, job, task, protocol="grpc")
    sys.stdin.read()  # Until the test ends, however it does.
    return {}


def coordinator():
    tf.debugging.set_log_device_placement(True)  # The servers log theirs too.
    strategy = tf.distribute.ParameterServerStrategy(resolver)
    scheduler = tf.distribute.coordinator.ClusterCoordinator(strategy)
    import training

    with strategy.scope():
        model = training.Model()
    dataset = strategy.experimental_distribute_dataset(training.batches())
    batches = iter(scheduler.create_per_worker_dataset(dataset))

    @tf.function(autograph=False)
    def step(batches):
        return strategy.reduce("SUM", strategy.run(model.step, next(batches)), axis=None)

    losses = [float(scheduler.schedule(step, [batches]).fetch()) for _ in training.batches()]
    return {"losses": losses, "variables": [variable.device for variable in model.variables]}


if __name__ == "__main__":
    role, report = sys.argv[1:]
    Path(report).write_text(json.dumps(globals()[role]()))
