"""What is known of a kernel's integers before it runs: their range at each step of the grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Span:
    """The least and the greatest of a value's elements. Both broadcast to the grid's shape."""

    low: Any
    high: Any
    ramp: int | None = None  # The value is its first element plus the index along this dimension.
    is_uniform: bool = False  # All its elements are equal, though that may be all that is known.

    @staticmethod
    def exactly(value: Any) -> "Span":
        value = np.asarray(value, np.int64)
        return Span(value, value, is_uniform=True)

    @property
    def is_exact(self) -> bool:
        return bool(np.all(self.low == self.high))

    @property
    def constant(self) -> int | None:
        """The value, if it is the same at every step."""
        least = int(np.min(self.low))
        return least if least == np.max(self.high) else None

    def __add__(self, other: "Span") -> "Span":
        return Span(self.low + other.low, self.high + other.high)

    def __sub__(self, other: "Span") -> "Span":
        return Span(self.low - other.high, self.high - other.low)

    def __mul__(self, other: "Span") -> "Span":
        corners = [x * y for x in (self.low, self.high) for y in (other.low, other.high)]
        stacked = np.stack(np.broadcast_arrays(*corners))
        return Span(stacked.min(0), stacked.max(0))

    def __or__(self, other: "Span") -> "Span":
        return Span(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def is_within(self, low: int, high: int) -> bool:
        return bool(np.all(self.low >= low) and np.all(self.high <= high))


SpanOf = Callable[[Any], Span | None]


def _same(x: Span) -> Span:
    return x


_OF_RANGES: dict[str, Callable[..., Span]] = {
    "add": Span.__add__,
    "sub": Span.__sub__,
    "mul": Span.__mul__,
    **dict.fromkeys(["broadcast_in_dim", "multiple_of", "reshape", "squeeze", "transpose"], _same),
    "convert_element_type": _same,
    "lt": lambda x, y: Span(x.high < y.low, x.low < y.high),
    "le": lambda x, y: Span(x.high <= y.low, x.low <= y.high),
    "gt": lambda x, y: Span(x.low > y.high, x.high > y.low),
    "ge": lambda x, y: Span(x.low >= y.high, x.high >= y.low),
}

_OF_NUMBERS: dict[str, Callable[..., Any]] = {
    "and": np.bitwise_and,
    "div": lambda x, y: (x - np.fmod(x, y)) // y,
    "eq": np.equal,
    "max": np.maximum,
    "min": np.minimum,
    "ne": np.not_equal,
    "neg": np.negative,
    "or": np.bitwise_or,
    "rem": np.fmod,
    "select_n": lambda which, *cases: np.choose(which, cases, mode="clip"),
    "sign": np.sign,
}


def _ramp_of(eqn: Any, operands: Sequence[Span]) -> int | None:
    name, shape = eqn.primitive.name, eqn.outvars[0].aval.shape
    if name == "iota":
        return int(eqn.params["dimension"])
    varied = [(x, atom) for x, atom in zip(operands, eqn.invars, strict=True) if not x.is_uniform]
    if len(varied) != 1 or (ramp := varied[0][0].ramp) is None:
        return None
    length = varied[0][1].aval.shape[ramp]
    if name == "broadcast_in_dim":
        ramp = int(eqn.params["broadcast_dimensions"][ramp])
    elif name not in ("add", "convert_element_type", "multiple_of"):
        return None
    return ramp if shape[ramp] == length else None


def span_of(eqn: Any, operands: Sequence[Span | None]) -> Span | None:
    """That of an equation's one result, if it follows from those of its operands."""
    name, aval = eqn.primitive.name, eqn.outvars[0].aval
    known = [span for span in operands if span]
    if len(known) < len(operands) or getattr(aval.dtype, "kind", "V") not in "iub":
        return None
    if name == "iota":
        span = Span(0, aval.shape[eqn.params["dimension"]] - 1)
    elif name in _OF_RANGES:
        span = _OF_RANGES[name](*known)
    elif name in _OF_NUMBERS and all(x.is_exact for x in known):
        if name in ("div", "rem") and not np.all(known[1].low):
            return None
        span = Span.exactly(_OF_NUMBERS[name](*(x.low for x in known)))
    else:
        return None
    is_uniform = not aval.shape or (bool(known) and all(x.is_uniform for x in known))
    low, high = (np.asarray(x, np.int64) for x in (span.low, span.high))
    span = Span(low, high, _ramp_of(eqn, known), is_uniform)
    # Nothing may wrap around, in the result's type or in the int32 of an index.
    limits = np.iinfo(aval.dtype) if aval.dtype != bool else None
    least, most = (int(limits.min), int(limits.max)) if limits else (0, 1)
    return span if span.is_within(max(least, -(2**31)), min(most, 2**31 - 1)) else None
