"""A reference, indexed any number of times, as a part of a whole array; its loads and stores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from kermes._jax.pallas import Unsupported
from kermes._jax.pallas.spans import Span, SpanOf


@dataclass(frozen=True)
class Coordinate:
    """Where a view's elements lie along one dimension of the array.

    That is `start`, plus `stride` times their index along `axis`, plus their entry of `table`.
    """

    start: Any
    start_span: Span | None
    axis: int | None = None
    stride: int = 1
    table: Array | None = None  # Of the view's shape.
    table_span: Span | None = None

    def first(self) -> Array:
        """As a constant if it is one, so that no loop has to carry it."""
        known = self.start_span.constant if self.start_span else None
        start: Array = jnp.int32(self.start if known is None else known)
        return start


@dataclass(frozen=True)
class View:
    shape: tuple[int, ...]
    coordinates: tuple[Coordinate, ...]

    @staticmethod
    def whole(shape: Sequence[int]) -> "View":
        zero = Span.exactly(0)
        return View(tuple(shape), tuple(Coordinate(0, zero, axis) for axis in range(len(shape))))

    def span(self, c: Coordinate) -> Span | None:
        if not c.start_span or (c.table is not None and not c.table_span):
            return None
        span = c.start_span + c.table_span if c.table_span else c.start_span
        return span if c.axis is None else span + Span(0, (self.shape[c.axis] - 1) * c.stride)

    def may_repeat(self) -> bool:
        """Whether two of its elements may be the same one of the array."""
        moving = {c.axis for c in self.coordinates}
        return any(c.table is not None for c in self.coordinates) or any(
            size > 1 and axis not in moving for axis, size in enumerate(self.shape)
        )

    def transformed(self, transform: Any, span_of: SpanOf) -> "View":
        match type(transform).__name__:
            case "NDIndexer" if not transform.is_dynamic_size:
                return self._of_part(_indexed(transform, span_of))
            case "TransposeTransform":
                order = list(transform.permutation)
                whole = View.whole([self.shape[axis] for axis in order])
                back = tuple(whole.coordinates[order.index(axis)] for axis in range(len(order)))
                return self._of_part(View(whole.shape, back))
            case name:
                raise Unsupported(f"takes a reference through a {name}")

    def _of_part(self, part: "View") -> "View":
        """`part` is a view of this one."""

        def composed(outer: Coordinate) -> Coordinate:
            table = None if outer.table is None else part.load(outer.table)
            if outer.axis is None:
                return replace(outer, table=table)
            inner, scale = part.coordinates[outer.axis], Span.exactly(outer.stride)
            starts = outer.start_span and inner.start_span
            return Coordinate(
                outer.start + outer.stride * inner.start,
                outer.start_span + scale * starts if outer.start_span and starts else None,
                inner.axis,
                outer.stride * inner.stride,
                None if inner.table is None else outer.stride * inner.table,
                inner.table_span and scale * inner.table_span,
            )

        return View(part.shape, tuple(map(composed, self.coordinates)))

    def _windows(self, array: Array) -> list[int]:
        """The array's dimensions along which the view is a slice that surely lies inside.

        A gather would shift any other slice to fit, and a scatter drop all of it. So along the
        others, each element has an index of its own.
        """
        dims: list[int] = []
        if any(c.table is not None for c in self.coordinates):
            return dims
        for dim, c in enumerate(self.coordinates):
            if c.axis is None or c.stride != 1:
                continue
            span, is_in_order = self.span(c), not dims or self._axes(dims)[-1] < c.axis
            if span and span.is_within(0, array.shape[dim] - 1) and is_in_order:
                dims.append(dim)
        return dims

    def _axes(self, dims: Sequence[int]) -> list[int]:
        return [axis for dim in dims if (axis := self.coordinates[dim].axis) is not None]

    def indices(self, windows: Sequence[int] = (), keep: Array | None = None) -> Array:
        """Of each window's first element. Where `keep` is false, they lie outside any array."""
        batch = [axis for axis in range(len(self.shape)) if axis not in self._axes(windows)]
        shape = [self.shape[axis] for axis in batch]
        parts = []
        for dim, c in enumerate(self.coordinates):
            index = jnp.broadcast_to(c.first(), shape)
            if c.axis is not None and dim not in windows:
                index += c.stride * lax.broadcasted_iota(np.int32, shape, batch.index(c.axis))
            parts.append(index if c.table is None else index + c.table)
        if keep is not None:
            parts[0] = jnp.where(keep, parts[0], np.int32(-1))
        return jnp.stack(parts, axis=-1)

    def _is_one_slice(self, array: Array, windows: Sequence[int]) -> bool:
        spans = map(self.span, self.coordinates)
        return len(windows) == len(self.shape) and all(
            c.table is None and span and span.is_within(0, size - 1)
            for c, span, size in zip(self.coordinates, spans, array.shape, strict=True)
        )

    def _sizes(self, windows: Sequence[int]) -> list[int]:
        return [
            self.shape[c.axis] if dim in windows and c.axis is not None else 1
            for dim, c in enumerate(self.coordinates)
        ]

    def _starts(self) -> list[Array]:
        return [c.first() for c in self.coordinates]

    def load(self, array: Array) -> Array:
        """An element outside the array has the value of one inside."""
        windows = self._windows(array)
        sizes = self._sizes(windows)
        if self._is_one_slice(array, windows):
            part = lax.dynamic_slice(array, self._starts(), sizes, allow_negative_indices=False)
            return part.reshape(self.shape)
        numbers = lax.GatherDimensionNumbers(*self._dimension_numbers(windows))
        return lax.gather(array, self.indices(windows), numbers, sizes, mode="promise_in_bounds")

    def _dimension_numbers(self, windows: Sequence[int]) -> tuple[Any, Any, Any]:
        dims = range(len(self.coordinates))
        return tuple(self._axes(windows)), tuple(d for d in dims if d not in windows), tuple(dims)

    def store(
        self, array: Array, value: Array, mask: Array | None = None, combine: Any = None
    ) -> Array:
        """Leaves out the elements outside the array. With `combine`, several may meet."""
        value = jnp.broadcast_to(value, self.shape)
        if not array.shape:
            lone = View(self.shape, (Coordinate(0, Span.exactly(0)),))
            return lone.store(array[None], value, mask, combine)[0]
        windows = self._windows(array) if mask is None else []
        if mask is None and not combine and self._is_one_slice(array, windows):
            patch = value.reshape(self._sizes(windows))
            return lax.dynamic_update_slice(
                array, patch, self._starts(), allow_negative_indices=False
            )
        return _scatter(
            array,
            self.indices(windows, None if mask is None else jnp.broadcast_to(mask, self.shape)),
            value,
            lax.ScatterDimensionNumbers(*self._dimension_numbers(windows)),
            combine,
            unique=not combine and not self.may_repeat(),
        )


def _scatter(
    array: Array, indices: Array, value: Array, numbers: Any, combine: Any, unique: bool
) -> Array:
    """JAX has no public scatter with any combiner, so this changes that of the plain one."""
    plain = partial(lax.scatter, dimension_numbers=numbers, unique_indices=unique, mode="drop")
    params = jax.make_jaxpr(plain)(array, indices, value).eqns[-1].params
    if combine:
        element = np.zeros((), array.dtype)
        params = params | {"update_jaxpr": jax.make_jaxpr(combine)(element, element).jaxpr}
    result: Array = lax.scatter_p.bind(array, indices, value, **params)
    return result


def _indexed(indexer: Any, span_of: SpanOf) -> View:
    """As in NumPy, the shape of the integer indices replaces them if they stand together."""
    shape, common = tuple(indexer.get_indexer_shape()), tuple(indexer.int_indexer_shape)
    places = [i for i, index in enumerate(indexer.indices) if not hasattr(index, "stride")]
    first = places[0] if places and places[-1] - places[0] < len(places) else 0
    table_axes = range(first, first + len(common))
    slice_axes = (axis for axis in range(len(shape)) if axis not in table_axes)
    coordinates: list[Coordinate] = []
    for index, size in zip(indexer.indices, indexer.shape, strict=True):
        if hasattr(index, "stride"):
            start = index.start if isinstance(index.start, int) else jnp.int32(index.start)
            coordinates.append(
                Coordinate(start, span_of(index.start), next(slice_axes), index.stride)
            )
            continue
        span, index = span_of(index), jnp.int32(index)
        if not span or np.any(span.low < 0):
            index = jnp.where(index < 0, index + size, index)
            is_exact = span and span.is_exact
            span = Span.exactly(span.low + size * (span.low < 0)) if span and is_exact else None
        if not index.shape:
            coordinates.append(Coordinate(index, span))
        elif span and (axis := _slice_axis(span, index, common, first, coordinates)) is not None:
            starts = Span(span.low, span.high - (shape[axis] - 1))
            coordinates.append(Coordinate(index[(0,) * index.ndim], starts, axis))
        else:
            table = lax.broadcast_in_dim(jnp.broadcast_to(index, common), shape, table_axes)
            coordinates.append(Coordinate(0, Span.exactly(0), table=table, table_span=span))
    return View(shape, tuple(coordinates))


def _slice_axis(
    span: Span, index: Array, common: Sequence[int], first: int, others: Sequence[Coordinate]
) -> int | None:
    """The view's axis, if the indices are a start plus `arange`, as in kernels for GPUs."""
    if (
        span.ramp is None
        or index.ndim != len(common)
        or index.shape[span.ramp] != common[span.ramp]
    ):
        return None
    axis = first + span.ramp
    return None if any(c.axis == axis for c in others) else axis
