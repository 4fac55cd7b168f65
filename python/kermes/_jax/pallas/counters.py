"""The ranges of loops' counters within their bodies, by position among the carried values."""

from dataclasses import replace
from typing import Any

import numpy as np

from kermes._jax.pallas.spans import Span, SpanOf


def _counters(body: Any, constants: int, carried: int) -> list[int]:
    """The positions of the carried scalars of 32 or 64 bits that each trip adds one to."""
    body = getattr(body, "jaxpr", body)
    increments = {
        (id(eqn.invars[0]), id(eqn.outvars[0]))
        for eqn in body.eqns
        if eqn.primitive.name == "add"
        and eqn.outvars[0].aval.shape == ()
        and eqn.outvars[0].aval.dtype in (np.int32, np.int64)
        and getattr(eqn.invars[1], "val", None) == 1
    }
    pairs = zip(body.invars[constants : constants + carried], body.outvars, strict=False)
    return [i for i, (old, new) in enumerate(pairs) if (id(old), id(new)) in increments]


def counters_of_scan(
    span_of: SpanOf, body: Any, constants: int, carry: Any, length: int
) -> dict[int, Span]:
    spans = {}
    for position in _counters(body, constants, len(carry)):
        first = span_of(carry[position])
        if first and length > 0 and first.is_within(-(2**31), 2**31 - 1 - length):
            spans[position] = replace(first + Span(0, length - 1), is_uniform=True)
    return spans


def counter_of_while(
    span_of: SpanOf, of_test: Any, of_body: Any, carry: Any, *, cond_jaxpr: Any, body_jaxpr: Any
) -> dict[int, Span]:
    """Knows `fori_loop`'s form: a counter that stays below a limit, which does not change."""
    test, body = (getattr(x, "jaxpr", x) for x in (cond_jaxpr, body_jaxpr))
    if [eqn.primitive.name for eqn in test.eqns] != ["lt"] or test.outvars != test.eqns[0].outvars:
        return {}
    places = {id(variable): i - len(of_test) for i, variable in enumerate(test.invars)}
    (counter, limit), count = test.eqns[0].invars, len(of_body)
    position, other = places.get(id(counter)), places.get(id(limit))
    if position not in _counters(body, count, len(carry)):
        return {}
    if other is not None and other >= 0 and body.outvars[other] is not body.invars[count + other]:
        return {}
    values = [*of_test, *carry]
    first = span_of(carry[position])
    end = span_of(getattr(limit, "val", None) if other is None else values[len(of_test) + other])
    if not first or not end:
        return {}
    return {position: Span(first.low, np.maximum(first.low, end.high - 1), is_uniform=True)}
