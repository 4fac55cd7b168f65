"""Train a small transformer on every device: data-parallel, fully sharded or tensor-parallel.

Only the shardings of the arguments differ between the three. The compiler finds the rest.
"""

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding

Parameters = dict[str, Any]
State = tuple[Parameters, optax.OptState]

STRATEGIES = ("data", "sharded", "tensor")
OPTIMIZER = optax.adam(3e-3)
AXIS = "devices"

# Under tensor parallelism, the dimension that is cut: heads, hidden units or the vocabulary.
TENSOR_DIMENSIONS = {"embed": 0, "qkv": 2, "merge": 0, "expand": 1, "contract": 0, "predict": 1}


@dataclass(frozen=True)
class Config:
    vocabulary: int = 64
    width: int = 64
    heads: int = 8
    layers: int = 2
    length: int = 16
    batch: int = 16


def initialize(config: Config) -> State:
    keys = iter(jax.random.split(jax.random.key(0), 3 + 4 * config.layers))
    width, heads = config.width, config.heads

    def normal(*shape: int) -> jax.Array:
        return jax.random.normal(next(keys), shape) / math.sqrt(width)

    layers = [
        {
            "norms": jnp.ones((2, width)),
            "qkv": normal(3, width, heads, width // heads),
            "merge": normal(heads, width // heads, width),
            "expand": normal(width, 4 * width),
            "contract": normal(4 * width, width),
        }
        for _ in range(config.layers)
    ]
    parameters = {
        "embed": normal(config.vocabulary, width),
        "place": normal(config.length, width),
        "layers": layers,
        "predict": normal(width, config.vocabulary),
    }
    return parameters, OPTIMIZER.init(parameters)


def loss_of(parameters: Parameters, tokens: jax.Array) -> jax.Array:
    x = parameters["embed"][tokens[:, :-1]] + parameters["place"]
    for layer in parameters["layers"]:
        normed = jax.nn.standardize(x) * layer["norms"][0]
        q, k, v = jnp.einsum("btw,swhd->sbthd", normed, layer["qkv"])
        attended = jax.nn.dot_product_attention(q, k, v, is_causal=True)
        x += jnp.einsum("bthd,hdw->btw", attended, layer["merge"])
        normed = jax.nn.standardize(x) * layer["norms"][1]
        x += jax.nn.gelu(normed @ layer["expand"]) @ layer["contract"]
    logits = jax.nn.standardize(x) @ parameters["predict"]
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:])
    return jnp.mean(losses)


def step(state: State, tokens: jax.Array) -> tuple[State, jax.Array]:
    parameters, moments = state
    loss, gradients = jax.value_and_grad(loss_of)(parameters, tokens)
    updates, moments = OPTIMIZER.update(gradients, moments)
    return (cast(Parameters, optax.apply_updates(parameters, updates)), moments), loss


def cut_along(mesh: Mesh, dimension: int | None) -> NamedSharding:
    """With no dimension, each device holds the whole array."""
    names = [] if dimension is None else [None] * dimension + [AXIS]
    return NamedSharding(mesh, jax.P(*names))  # type: ignore[no-untyped-call]


def state_shardings(config: Config, strategy: str, mesh: Mesh) -> Any:
    def sharding(path: Sequence[Any], array: jax.ShapeDtypeStruct) -> NamedSharding:
        cut = None
        if strategy == "sharded" and array.shape:
            cut = int(np.argmax(array.shape))
        elif strategy == "tensor":
            cut = TENSOR_DIMENSIONS.get(getattr(path[-1], "key", ""))
        return cut_along(mesh, cut)

    return jax.tree.map_with_path(sharding, jax.eval_shape(lambda: initialize(config)))


def batch_of(config: Config, number: int, sharding: NamedSharding) -> jax.Array:
    """Each row counts up from some token in some step. Every process makes the same rows."""
    rng = np.random.default_rng(number)
    firsts = rng.integers(config.vocabulary, size=(config.batch, 1))
    strides = rng.integers(1, 3, size=(config.batch, 1))
    rows = ((firsts + strides * np.arange(config.length + 1)) % config.vocabulary).astype(np.int32)
    return jax.make_array_from_callback(rows.shape, sharding, lambda index: rows[index or ...])


def train(
    config: Config, strategy: str, devices: Sequence[jax.Device], steps: int
) -> tuple[list[float], State]:
    mesh = Mesh(np.array(devices), [AXIS])
    shardings = state_shardings(config, strategy, mesh)
    rows = cut_along(mesh, None if strategy == "tensor" else 0)
    state = jax.jit(lambda: initialize(config), out_shardings=shardings)()
    advance = jax.jit(step, out_shardings=(shardings, cut_along(mesh, None)), donate_argnums=0)
    losses = []
    for number in range(steps):
        state, loss = advance(state, batch_of(config, number, rows))
        losses.append(float(loss))
    return losses, state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("strategy", choices=STRATEGIES)
    parser.add_argument("--steps", type=int, default=50)
    arguments = parser.parse_args()

    devices = jax.devices()
    print(f"Devices: {len(devices)} of {devices[0].platform}, {devices[0].device_kind}")
    losses, state = train(Config(), arguments.strategy, devices, arguments.steps)
    print(f"Loss: {losses[0]:.4f} at first, {losses[-1]:.4f} at last")
    arrays = jax.tree.leaves(state)
    own = sum(array.addressable_shards[0].data.nbytes for array in arrays)
    print(f"Each device holds {own / sum(array.nbytes for array in arrays):.0%} of the state")


if __name__ == "__main__":
    main()
