"""Published models, in the form of bench/programs.py, with weights from the Hugging Face hub."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, nn
from numpy.random import Generator
from programs import Program, Weights, noise

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
import generate


def distilgpt2_decoding(rng: Generator, scale: int) -> Program:
    """A prompt, and then 32 tokens one by one."""
    name, count = "distilbert/distilgpt2", 32
    prompt = generate.load_tokenizer(name).encode("The history of the computer began").ids
    model = generate.GPT2(generate.load_config(name), capacity=len(prompt) + count)

    def decode(parameters: Weights, prompt: Array) -> Any:
        def step(state: Any, start: Array) -> Any:
            token, cache = state
            return generate.step(model, parameters, cache, token, start), token[0]

        state = generate.step(model, parameters, {}, prompt, 0)
        return lax.scan(step, state, len(prompt) + jnp.arange(count))[1]

    return decode, (generate.load_parameters(name), np.array(prompt, np.int32))


def convolve_and_normalise(weights: Weights, name: str, x: Array, stride: int = 1) -> Array:
    kernel = weights[f"{name}.convolution.weight"]
    mean, variance, scale, bias = (
        weights[f"{name}.normalization.{part}"]
        for part in ("running_mean", "running_var", "weight", "bias")
    )
    padding = [(len(kernel) // 2,) * 2] * 2
    layout = "NHWC", "HWIO", "NHWC"
    x = lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=layout)
    return (x - mean) * (lax.rsqrt(variance + 1e-5) * scale) + bias  # type: ignore[no-any-return]


def bottleneck(weights: Weights, name: str, x: Array, stride: int) -> Array:
    y = nn.relu(convolve_and_normalise(weights, f"{name}.layer.0", x))
    y = nn.relu(convolve_and_normalise(weights, f"{name}.layer.1", y, stride))
    y = convolve_and_normalise(weights, f"{name}.layer.2", y)
    if x.shape != y.shape:
        x = convolve_and_normalise(weights, f"{name}.shortcut", x, stride)
    return nn.relu(x + y)


def resnet50(weights: Weights, images: Array) -> Any:
    x = nn.relu(convolve_and_normalise(weights, "resnet.embedder.embedder", images, 2))
    padding = (0, 0), (1, 1), (1, 1), (0, 0)
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)
    for stage, depth in enumerate([3, 4, 6, 3]):
        for layer in range(depth):
            stride = 2 if stage > 0 and layer == 0 else 1
            x = bottleneck(weights, f"resnet.encoder.stages.{stage}.layers.{layer}", x, stride)
    return x.mean((1, 2)) @ weights["classifier.1.weight"].T + weights["classifier.1.bias"]


def resnet50_forward(batch: int) -> Callable[[Generator, int], Program]:
    def make(rng: Generator, scale: int) -> Program:
        weights = {
            name: jnp.asarray(array.transpose(2, 3, 1, 0) if array.ndim == 4 else array)
            for name, array in generate.read_arrays("microsoft/resnet-50")
            if array.ndim > 0
        }
        return resnet50, (weights, noise(rng, batch, 224, 224, 3))

    return make


PROGRAMS = {
    "distilgpt2_decoding": distilgpt2_decoding,
    "resnet50_one_image": resnet50_forward(1),
    "resnet50_eight_images": resnet50_forward(8),
}
