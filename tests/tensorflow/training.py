"""One model and its training loop, for any strategy, in the tests' process or in a cluster's."""

import keras
import numpy as np
import tensorflow as tf
from reference import floats

BATCH = 8
# The last batch is short, and leaves some replicas with no example.
EXAMPLES = (np.arange(17) * 3 % 7, floats(17, 4), floats(17))


def batches():
    return tf.data.Dataset.from_tensor_slices(EXAMPLES).batch(BATCH).repeat(2)


class Model:
    """Its table has a sparse gradient, and its other variables dense ones."""

    def __init__(self, seed=0):
        shapes = [(7, 3), (4, 3), (3,)]
        self.variables = [tf.Variable(floats(*shape, seed=seed)) for shape in shapes]
        self.optimizer = keras.optimizers.SGD(0.05, momentum=0.5)
        self.optimizer.build(self.variables)

    def gradients(self, ids, x, y):
        table, kernel, weights = self.variables
        with tf.GradientTape() as tape:
            hidden = tf.tanh(tf.gather(table, ids) + tf.matmul(x, kernel))
            loss = tf.reduce_sum(tf.square(tf.reduce_sum(hidden * weights, 1) - y)) / BATCH
        return loss, tape.gradient(loss, self.variables)

    def step(self, *batch):
        loss, gradients = self.gradients(*batch)
        self.optimizer.apply(gradients, self.variables)
        return loss


def train(strategy, model, in_graph=True):
    """The loss of each step."""

    def step(batch):
        return strategy.reduce("SUM", strategy.run(model.step, batch), axis=None)

    run = tf.function(step, autograph=False, reduce_retracing=True) if in_graph else step
    return [float(run(batch)) for batch in strategy.experimental_distribute_dataset(batches())]


def train_on_the_cpu():
    with tf.device("CPU:0"):
        model = Model()
        return [float(model.step(*batch)) for batch in batches()]
