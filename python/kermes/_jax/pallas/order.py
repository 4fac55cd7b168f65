"""Which axes of a grid may run in parallel.

A kernel for a TPU, or one that was only ever interpreted, may count on its steps' order. So an axis
is parallel only if the kernel's author says so, or if no step can tell.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kermes._jax.pallas.spans import Span


@dataclass
class Usage:
    """What the steps do to one array."""

    is_scratch: bool = False
    is_written: bool = False
    box: list[Span] | None = None  # For each dimension, around all that a step touches.
    kinds: set[str] = field(default_factory=set)  # "load", "store", or the name of an atomic.
    needs_order: bool = False  # It takes atomics that a card cannot apply in parallel.
    # For each step, whether it overwrites the whole array before anything else touches it.
    starts_afresh: Any = False
    is_touched: Any = False
    # Whether an aliased input is read, and whether that may follow a write of the same step.
    is_original_read: bool = False
    is_original_read_late: bool = False

    def note(self, box: list[Span], kind: str, overwritten: Any = False) -> None:
        self.box = [a | b for a, b in zip(self.box or box, box, strict=True)]
        self.kinds.add(kind)
        self.starts_afresh = self.starts_afresh | (overwritten & ~np.asarray(self.is_touched))
        self.is_touched = self.is_touched | (kind != "store")


def _numbered(grid: Sequence[int], *keys: Any) -> Any:
    """For each step, a number that is the same where all the keys are."""
    numbers = np.zeros(grid, np.int64)
    for key in keys:
        values, ranks = np.unique(key, return_inverse=True)
        if len(values) > 1:
            combined = numbers * len(values) + ranks.reshape(np.shape(key))
            numbers = np.unique(combined, return_inverse=True)[1].reshape(grid)
    return numbers


def _region(span: Span) -> Any:
    """For each step, the number of its run of overlapping ranges."""
    low, high = np.broadcast_arrays(span.low, span.high)
    order = np.argsort(low, axis=None)
    lows, reach = low.ravel()[order], np.maximum.accumulate(high.ravel()[order])
    return np.searchsorted(lows[1:][lows[1:] > reach[:-1]], low, side="right")


def _separates(grid: Sequence[int], box: list[Span]) -> set[int]:
    """The axes along which any two steps that differ have boxes that do not meet."""
    regions = _numbered(grid, *map(_region, box))
    return {
        axis
        for axis, position in enumerate(np.indices(grid, sparse=True))
        if _numbered(grid, regions, position).max() == regions.max()
    }


def _keeps_scratch(grid: Sequence[int], usage: Usage, axes: set[int], declared: set[int]) -> bool:
    """Whether no value in scratch memory would have to pass from one workgroup to another."""
    fresh = np.broadcast_to(usage.starts_afresh, grid)
    open_axes = [axis for axis, size in enumerate(grid) if size > 1 and axis not in declared]
    chosen = [axis for axis in open_axes if axis in axes]
    firsts = tuple(slice(None) if axis in axes else 0 for axis in range(len(grid)))
    has_steps_together = chosen == open_axes[: len(chosen)]
    return bool(not chosen or fresh.all() or (has_steps_together and fresh[firsts].all()))


def loses_original(grid: Sequence[int], usage: Usage) -> bool:
    """Whether a read through an aliased input might see what was written through the result."""
    if not usage.is_original_read or usage.box is None:
        return False
    return usage.is_original_read_late or len(_separates(grid, usage.box)) < len(grid)


def parallel_axes(grid: Sequence[int], usages: Sequence[Usage], declared: set[int]) -> list[int]:
    axes = set(range(len(grid)))
    for usage in usages:
        only_commutes = len(usage.kinds) == 1 and not usage.kinds & {"load", "store"}
        if usage.is_scratch or not usage.is_written or usage.box is None:
            continue
        if usage.needs_order:
            axes &= _separates(grid, usage.box)
        elif not only_commutes and axes - declared:
            axes &= _separates(grid, usage.box) | declared
    scratch = [usage for usage in usages if usage.is_scratch and usage.kinds]
    while not all(_keeps_scratch(grid, usage, axes, declared) for usage in scratch):
        axes.remove(max(axes - declared))
    return sorted(axes)
