"""Work with each library, as its tutorials write it: `programs.py NAME FOLDER SIZE...`.

A program takes a scale for its sizes, and returns arrays. None names a device, but for Keras's.
"""

import os
import sys
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

SCALES = {"small": 1, "full": 8}


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, "float32")


def flax_and_orbax(scale):
    """Trains a CNN, saves it, and goes on from the checkpoint."""
    import optax
    import orbax.checkpoint as ocp
    from flax import nnx

    class CNN(nnx.Module):
        def __init__(self, rngs):
            self.conv = nnx.Conv(1, 8, (3, 3), rngs=rngs)
            self.norm = nnx.BatchNorm(8, rngs=rngs)
            self.dropout = nnx.Dropout(0.1, rngs=rngs)
            self.linear = nnx.Linear(128, 10, rngs=rngs)

        def __call__(self, x):
            x = nnx.avg_pool(nnx.relu(self.norm(self.conv(x))), (2, 2), (2, 2))
            return self.linear(self.dropout(x.reshape(len(x), -1)))

    @nnx.jit
    def train(model, optimizer, x, y):
        def loss(model):
            return optax.softmax_cross_entropy_with_integer_labels(model(x), y).mean()

        value, gradients = nnx.value_and_grad(loss)(model)
        optimizer.update(model, gradients)
        return value

    x, y = normal(8 * scale, 8, 8, 1), np.arange(8 * scale) % 10
    model, other = CNN(nnx.Rngs(0)), CNN(nnx.Rngs(1))
    optimizer = nnx.Optimizer(model, optax.sgd(0.05, 0.9), wrt=nnx.Param)
    losses = [train(model, optimizer, x, y) for _ in range(3 * scale)]
    with tempfile.TemporaryDirectory() as folder, ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(Path(folder, "state"), nnx.state(model, nnx.Param))
        checkpointer.wait_until_finished()
        nnx.update(other, checkpointer.restore(Path(folder, "state"), nnx.state(other, nnx.Param)))
    assert np.array_equal(other.linear.kernel[...], model.linear.kernel[...])
    return jnp.stack(losses), other(x)


def equinox(scale):
    """Trains a GRU, whose loop Equinox checkpoints."""
    import equinox as eqx
    import optax

    class RNN(eqx.Module):
        cell: eqx.nn.GRUCell
        head: eqx.nn.MLP

        def __call__(self, xs):
            def step(hidden, x):
                return self.cell(x, hidden), None

            hidden, _ = eqx.internal.scan(step, jnp.zeros(16), xs, kind="checkpointed")
            return self.head(hidden)

    keys = jax.random.split(jax.random.key(0))
    model = RNN(eqx.nn.GRUCell(2, 16, key=keys[0]), eqx.nn.MLP(16, "scalar", 16, 1, key=keys[1]))
    optimizer, xs = optax.sgd(0.1), normal(4 * scale, 4 * scale, 2)

    @eqx.filter_jit
    def train(model, state):
        def loss(model):
            return jnp.mean((jax.vmap(model)(xs) - xs[:, -1, 0]) ** 2)

        value, gradients = eqx.filter_value_and_grad(loss)(model)
        updates, state = optimizer.update(gradients, state)
        return eqx.apply_updates(model, updates), state, value

    state, losses = optimizer.init(eqx.filter(model, eqx.is_array)), []
    for _ in range(2 * scale):
        model, state, value = train(model, state)
        losses.append(value)
    return jnp.stack(losses), model.cell.weight_hh


def diffrax(scale):
    """Lotka-Volterra with adaptive steps, their gradient, and an implicit solver."""
    import diffrax as dx

    def field(_, y, rates):
        return jnp.stack([y[0] * (rates[0] - rates[1] * y[1]), y[1] * (rates[3] * y[0] - rates[2])])

    def solve(rates, solver):
        options = {
            "saveat": dx.SaveAt(ts=jnp.linspace(0, scale, 5)),
            "stepsize_controller": dx.PIDController(rtol=1e-5, atol=1e-5),
        }
        start = jnp.array([10.0, 10.0])
        return dx.diffeqsolve(dx.ODETerm(field), solver, 0, scale, 0.1, start, rates, **options).ys

    rates = jnp.array([0.1, 0.02, 0.4, 0.02])
    gradient = jax.grad(lambda rates: solve(rates, dx.Tsit5()).sum())(rates)
    return gradient, solve(rates, dx.Kvaerno3())


def numpyro(scale):
    """A regression by variational inference, and by NUTS, of which only the mean is repeatable."""
    import numpyro
    import numpyro.distributions as dist
    from numpyro import infer

    if platform := os.environ.get("NUMPYRO_PLATFORM"):
        numpyro.set_platform(platform)
    x = normal(200, 2)
    y = x @ np.float32([2, -1]) + 0.01 * normal(200)

    def model():
        weights = numpyro.sample("weights", dist.Normal(0, 5).expand([2]).to_event())
        numpyro.sample("y", dist.Normal(x @ weights, 0.01), obs=y)

    guide = infer.autoguide.AutoNormal(model)
    svi = infer.SVI(model, guide, numpyro.optim.Adam(0.05), infer.Trace_ELBO())
    fit = svi.run(jax.random.key(0), 10 * scale, progress_bar=False)
    mcmc = infer.MCMC(
        infer.NUTS(model), num_warmup=40 * scale, num_samples=20 * scale, progress_bar=False
    )
    mcmc.run(jax.random.key(1))
    return fit.losses, mcmc.get_samples()["weights"].mean(0)


def blackjax(scale):
    """Adapts NUTS to a narrow Gaussian, and samples it."""
    import blackjax

    def log_density(x):
        return jax.scipy.stats.norm.logpdf(x, jnp.array([3.0, -2.0]), 1e-3).sum()

    warmup = blackjax.window_adaptation(blackjax.nuts, log_density)
    (state, parameters), _ = warmup.run(jax.random.key(0), jnp.array([2.99, -2.01]), 40 * scale)
    sampler = blackjax.nuts(log_density, **parameters)

    def step(state, key):
        state, _ = sampler.step(key, state)
        return state, state.position

    return jax.lax.scan(step, state, jax.random.split(jax.random.key(1), 20 * scale))[1].mean(0)


def mjx(scale):
    """A batch of balls that land on a plane, beside a pendulum."""
    import mujoco
    from mujoco import mjx

    model = mjx.put_model(
        mujoco.MjModel.from_xml_string("""<mujoco><worldbody>
          <geom type="plane" size="5 5 .1"/>
          <body pos="0 0 .1"><freejoint/><geom size=".1"/></body>
          <body pos="2 0 2"><joint axis="0 1 0"/>
            <geom type="capsule" fromto="0 0 0 .5 0 0" size=".02" contype="0" conaffinity="0"/>
          </body>
        </worldbody></mujoco>""")
    )

    def launch(speed):
        data = mjx.make_data(model)
        return data.replace(qvel=data.qvel.at[0].set(speed).at[2].set(-speed))

    step = jax.jit(jax.vmap(mjx.step, in_axes=(None, 0)))
    batch = jax.vmap(launch)(jnp.linspace(0.5, 1, 2 * scale))
    for _ in range(3 * scale):
        batch = step(model, batch)
    return batch.qpos, batch.qvel


def keras(scale):
    """Fits a text model with an LSTM and attention, on `gpu:0` if there is one."""
    os.environ["KERAS_BACKEND"] = "jax"
    import contextlib

    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    tokens = np.random.default_rng(0).integers(0, 50, (16 * scale, 6))
    with keras.device("gpu:0") if jax.default_backend() == "gpu" else contextlib.nullcontext():
        inputs = keras.Input((6,), dtype="int32")
        x = layers.LSTM(8, return_sequences=True)(layers.Embedding(50, 8)(inputs))
        x = layers.Bidirectional(layers.LSTM(4, return_sequences=True))(x)
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, x))
        model = keras.Model(inputs, layers.Dense(2, "softmax")(layers.Flatten()(x)))
        model.compile(keras.optimizers.SGD(0.02), "sparse_categorical_crossentropy")
        history = model.fit(tokens, tokens[:, 0] % 2, batch_size=8, epochs=2, verbose=0)
        return model(tokens), jnp.array(history.history["loss"])


def tokamax(scale):
    """Attention, layer norm, a gated linear unit and a ragged product, with their gradients."""
    import tokamax

    def layer(x, weights, experts):
        x = tokamax.layer_norm(x, jnp.ones(32), jnp.zeros(32))
        heads = x.reshape(1, -1, 2, 16)
        x = tokamax.dot_product_attention(heads, heads, heads, is_causal=True).reshape(-1, 32)
        x = tokamax.gated_linear_unit(x, weights, activation=jax.nn.swish)
        sizes = jnp.array([4, 12]) * scale
        return jnp.sin(tokamax.ragged_dot(x, experts, sizes)).sum()

    arguments = normal(16 * scale, 32), normal(32, 2, 32) / 8, normal(2, 32, 8) / 8
    with jax.default_matmul_precision("highest"):
        return jax.jit(jax.grad(layer, (0, 1, 2)))(*arguments)


def jax_finufft(scale):
    """Non-uniform Fourier transforms, foreign functions for the CPU, under jit and grad."""
    from jax_finufft import nufft1, nufft2

    points, strengths = normal(50 * scale), (normal(3, 50 * scale) * (1 + 1j)).astype("complex64")

    def power(points):
        modes = nufft1(16 * scale, strengths, points, eps=1e-5)
        return jnp.sum(abs(nufft2(modes[0] * modes[1], points, eps=1e-5))), modes

    return jax.jit(jax.grad(power, has_aux=True))(points)


def torchax(scale):
    """Trains a PyTorch model, and checks its first loss against PyTorch's own."""
    sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
    import pytorch

    losses, first = pytorch.train(steps=2 * scale, batch=4 * scale)
    np.testing.assert_allclose(losses[0], first, rtol=1e-4)
    return jnp.array(losses)


if __name__ == "__main__":
    name, folder, *sizes = sys.argv[1:]
    for size in sizes:
        results = jax.tree.leaves(globals()[name](SCALES[size]))
        (device,) = {device for x in results for device in x.devices()}
        np.savez(Path(folder, size), device.device_kind, *results)
