"""Convolutions of many kinds, and each of their two gradients, in the form of programs.py.

The scale is ignored, since the shapes are the point.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
from jax import Array, lax
from numpy.random import Generator
from programs import Program, noise


@dataclass
class Layer:
    images: tuple[int, ...]  # The batch, and then each side.
    channels: int
    filters: int
    window: int = 3
    stride: int = 1
    dilation: int = 1
    groups: int = 1
    is_transposed: bool = False


LAYERS = {
    "3x3": Layer((4, 28, 28), 64, 64),
    "3x3_deep": Layer((4, 7, 7), 256, 256),
    "3x3_odd": Layer((4, 27, 31), 19, 37),
    "1x1": Layer((4, 28, 28), 128, 256, window=1),
    "strided": Layer((4, 56, 56), 32, 64, stride=2),
    "strided_1x1": Layer((4, 28, 28), 128, 256, window=1, stride=2),
    "dilated": Layer((4, 28, 28), 48, 48, dilation=2),
    "grouped": Layer((4, 28, 28), 128, 128, groups=8),
    "depthwise": Layer((4, 56, 56), 96, 96, groups=96),
    "depthwise_strided": Layer((4, 56, 56), 96, 96, stride=2, groups=96),
    "first": Layer((32, 32, 32), 3, 32),
    "first_7x7": Layer((1, 224, 224), 3, 64, window=7, stride=2),
    "patches": Layer((2, 224, 224), 3, 192, window=16, stride=16),
    "transposed": Layer((4, 16, 16), 64, 32, window=4, stride=2, is_transposed=True),
    "1d": Layer((4, 1000), 64, 64, window=5),
}


def make(layer: Layer, is_first: bool, part: str, rng: Generator, _: int) -> Program:
    batch, *sides = layer.images
    space, window = "HW"[-len(sides) :], [layer.window] * len(sides)
    depth = layer.channels // layer.groups
    if is_first:
        layout = f"NC{space}", f"OI{space}", f"NC{space}"
        x, w = noise(rng, batch, layer.channels, *sides), noise(rng, layer.filters, depth, *window)
    else:
        layout = f"N{space}C", f"{space}IO", f"N{space}C"
        x, w = noise(rng, batch, *sides, layer.channels), noise(rng, *window, depth, layer.filters)
    strides, dilations = [layer.stride] * len(sides), [layer.dilation] * len(sides)

    def convolve(x: Array, w: Array) -> Array:
        if layer.is_transposed:
            return lax.conv_transpose(x, w, strides, "SAME", dilations, layout)
        return lax.conv_general_dilated(
            x, w, strides, "SAME", None, dilations, layout, layer.groups
        )

    def gradient(x: Array, w: Array, slopes: Array) -> Any:
        return jax.vjp(convolve, x, w)[1](slopes)[part == "dw"]

    if part == "y":
        return convolve, (x, w)
    return gradient, (x, w, noise(rng, *jax.eval_shape(convolve, x, w).shape))


PROGRAMS = {
    f"{name}_{order}_{part}": partial(make, layer, order == "nchw", part)
    for name, layer in LAYERS.items()
    for order in ("nhwc", "nchw")
    for part in ("y", "dx", "dw")
}
