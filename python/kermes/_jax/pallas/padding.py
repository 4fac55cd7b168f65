"""A block that sticks out of its array keeps what is stored there, on a TPU and in the interpreter.

A view drops it. So an array is padded to whole blocks if the kernel may read back what it stored.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from kermes._jax import private
from kermes._jax.pallas import Unsupported


def padded_shapes(
    avals: Sequence[Any], jaxpr: Any, grid_mapping: Any, input_output_aliases: Any, **_: Any
) -> dict[int, tuple[int, ...]]:
    """For those of a call's operands and results that need padding, by position."""
    state = private("state")

    def touched(*kinds: Any) -> set[Any]:
        return {effect.input for effect in jaxpr.effects if isinstance(effect, kinds)}

    reread = touched(state.ReadEffect) & touched(state.WriteEffect, state.AccumEffect)
    bounds, shapes = grid_mapping.num_dynamic_grid_bounds, {}
    for i, mapping in enumerate(grid_mapping.block_mappings, grid_mapping.num_index_operands):
        if jaxpr.invars[i] in reread:
            shape = avals[bounds + i].shape
            if (whole := tuple(map(_rounded_up, shape, mapping.block_shape))) != shape:
                shapes[bounds + i] = whole
    for operand, result in input_output_aliases:
        pair = bounds + operand, len(avals) - grid_mapping.num_outputs + result
        if shapes.keys() & pair:
            if operand < grid_mapping.num_index_operands:
                raise Unsupported("reads back a ragged block of a prefetched scalar's alias")
            both = (shapes.get(i, avals[i].shape) for i in pair)
            shapes |= dict.fromkeys(pair, tuple(map(max, *both)))
    return shapes


def _rounded_up(size: Any, block: Any) -> Any:
    if any(getattr(block, "padding", ())):
        raise Unsupported("reads back a block that has padding of its own")
    step = getattr(block, "block_size", 1)
    return (size + step - 1) // step * step


def resized(x: Array, shape: Sequence[int]) -> Array:
    if x.shape == shape:
        return x
    changes = [(0, new - old, 0) for old, new in zip(x.shape, shape, strict=True)]
    return lax.pad(x, jnp.zeros((), x.dtype), changes)
