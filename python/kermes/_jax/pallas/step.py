"""One step of a kernel's grid, as a pure function of whole arrays.

JAX's own interpreter copies each block in and out. Here a reference is only a view, so that a step
reads and writes just what the kernel does, and steps can share the arrays.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from kermes._jax import private
from kermes._jax.pallas import Unsupported
from kermes._jax.pallas.counters import counter_of_while, counters_of_scan
from kermes._jax.pallas.order import Usage
from kermes._jax.pallas.spans import Span, span_of
from kermes._jax.pallas.views import Coordinate, View

core = private("core")

_CALLS = {"closed_call", "custom_jvp_call", "custom_vjp_call", "jit", "remat2", "checkpoint"}
_ATOMICS = {
    "add": lax.add,
    "and": lax.bitwise_and,
    "max": lax.max,
    "min": lax.min,
    "or": lax.bitwise_or,
    "xchg": None,
    "xor": lax.bitwise_xor,
}


@dataclass(frozen=True)
class Ref:
    array: int  # A position in Step.arrays.
    view: View
    block: View  # The view that the kernel was given. It may touch nothing beyond that.
    wants_original: bool = False  # It is an input that has been given its alias's array.


def require_plain(aval: Any) -> None:
    if jnp.issubdtype(aval.dtype, jax.dtypes.extended):
        raise Unsupported(f"has a reference to {aval.dtype}")
    if 0 in aval.shape:
        raise Unsupported("has an empty array")


class Step:
    """Evaluates a kernel's jaxpr under tracing, and notes how it uses each array."""

    def __init__(
        self, mapping: Any, grid: Sequence[Any], ids: Sequence[Array], arrays: Sequence[Array]
    ) -> None:
        self.arrays = list(arrays)
        self.usages = [Usage() for _ in arrays]
        self._mapping, self._grid, self._ids = mapping, grid, ids
        self._user_axes = [axis for axis in range(len(grid)) if axis not in mapping.vmapped_dims]
        self._spans: dict[int, tuple[Any, Span]] = {}  # By id, with the value kept alive.
        self._used: set[int] = set()  # The ids of the variables that something reads.
        self._open_loops = 0
        self._surely_runs: Any = True  # For each step, whether it reaches the current equation.
        if all(isinstance(size, int) for size in grid):
            for value, positions in zip(ids, np.indices(grid, sparse=True), strict=True):
                self._remember(value, Span.exactly(positions))

    def whole(self, array: int) -> Ref:
        view = View.whole(self.arrays[array].shape)
        return Ref(array, view, view)

    def block(self, array: int, mapping: Any, scalars: Sequence[Ref]) -> Ref:
        kinds = [type(dim).__name__ for dim in mapping.block_shape]
        is_usual = set(kinds) <= {"Blocked", "Element", "Squeezed"}
        if not is_usual or getattr(mapping, "transforms", False):
            raise Unsupported("has a block of a kind that only TPUs or Mosaic GPU have")
        shape: list[int] = []
        coordinates = []
        indices = self.run(mapping.index_map_jaxpr, [*self._ids, *scalars])
        for dim, kind, index in zip(mapping.block_shape, kinds, indices, strict=True):
            scale = dim.block_size if kind == "Blocked" else 1
            padding = dim.padding[0] if kind == "Element" else 0
            span = self._span(index)
            span = span and span * Span.exactly(scale) - Span.exactly(padding)
            axis = None if kind == "Squeezed" else len(shape)
            coordinates.append(Coordinate(jnp.int32(index) * scale - padding, span, axis))
            shape += [] if kind == "Squeezed" else [dim.block_size]
        view = View(tuple(shape), tuple(coordinates))
        return Ref(array, view, view)

    def run(self, jaxpr: Any, arguments: Sequence[Any]) -> list[Any]:
        constants, jaxpr = getattr(jaxpr, "consts", ()), getattr(jaxpr, "jaxpr", jaxpr)
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

        def read(atom: Any) -> Any:
            return atom.val if isinstance(atom, core.Literal) else values[atom]

        self._used.update(map(id, jaxpr.outvars), *(map(id, eqn.invars) for eqn in jaxpr.eqns))
        for eqn in jaxpr.eqns:
            with private("source_info_util").user_context(eqn.source_info.traceback):
                results = self._apply(eqn, list(map(read, eqn.invars)))
            values.update(zip(eqn.outvars, results, strict=True))
        return list(map(read, jaxpr.outvars))

    def _apply(self, eqn: Any, operands: list[Any]) -> Sequence[Any]:
        name, params = eqn.primitive.name, eqn.params
        if name in _CALLS:
            return self.run(params["jaxpr" if "jaxpr" in params else "call_jaxpr"], operands)
        if rule := getattr(self, f"_on_{name}", None):
            self._open_loops += name in ("scan", "while")
            results: Sequence[Any] = rule(eqn, *operands, **params)
            self._open_loops -= name in ("scan", "while")
            return results
        if eqn.effects or any(isinstance(x, Ref) for x in operands):
            raise Unsupported(f"uses {name}")
        result = eqn.primitive.bind(*operands, **eqn.primitive.get_bind_params(params))
        if eqn.primitive.multiple_results:
            return list(result)
        self._remember(result, span_of(eqn, list(map(self._span, operands))))
        return [result]

    def _remember(self, value: Any, span: Span | None) -> None:
        if span:
            self._spans[id(value)] = value, span

    def _span(self, value: Any) -> Span | None:
        if isinstance(value, core.Tracer):
            return self._spans.get(id(value), (None, None))[1]
        is_integer = np.ndim(value) == 0 and np.asarray(value).dtype.kind in "iub"
        return Span.exactly(value) if is_integer else None

    # The grid

    def _on_program_id(self, _eqn: Any, *, axis: int) -> list[Any]:
        return [self._ids[self._user_axes[axis]]]

    def _on_num_programs(self, _eqn: Any, *, axis: int) -> list[Any]:
        size = self._grid[self._user_axes[axis]]
        return [np.int32(size) if isinstance(size, int) else size]

    def _on_axis_index(self, _eqn: Any, *, axis_name: Any) -> list[Any]:
        names = self._mapping.grid_names or ()
        if axis_name not in names:
            raise Unsupported("asks for the index of its device")
        return [self._ids[names.index(axis_name) + len(self._ids) - len(names)]]

    # Loads and stores

    def _through(self, ref: Ref, transforms: Iterable[Any]) -> Ref:
        for transform in transforms:
            if any(isinstance(x, Ref) for x in jax.tree.leaves(transform)):
                raise Unsupported("indexes one reference with another")
            ref = replace(ref, view=ref.view.transformed(transform, self._span))
        return ref

    def _note(self, ref: Ref, kind: str, is_masked: bool = False) -> None:
        shape = self.arrays[ref.array].shape
        box = [
            ref.view.span(own) or ref.block.span(of_block) or Span(0, size - 1)
            for own, of_block, size in zip(
                ref.view.coordinates, ref.block.coordinates, shape, strict=True
            )
        ]
        covers = ref.view.shape == shape and all(c.table is None for c in ref.view.coordinates)
        overwrites = covers and kind == "store" and not is_masked
        self.usages[ref.array].note(box, kind, overwrites and self._surely_runs)

    def _load(self, ref: Ref) -> Array:
        self._note(ref, "load")
        value, usage = ref.view.load(self.arrays[ref.array]), self.usages[ref.array]
        if ref.wants_original:
            usage.is_original_read = True
            usage.is_original_read_late |= self._open_loops > 0 or usage.kinds != {"load"}
        if not usage.is_written or usage.is_scratch:
            return value
        # Read later, as part of the work that uses it, it would need a copy of the whole array.
        held: Array = lax.optimization_barrier(value)  # type: ignore[no-untyped-call]
        return held

    def _unless_true(self, mask: Any) -> Any:
        span = None if mask is None else self._span(mask)
        return None if span and span.constant == 1 else mask

    def _store(self, ref: Ref, value: Array, mask: Any = None, atomic: str | None = None) -> None:
        mask = self._unless_true(mask)
        self._note(ref, atomic or "store", mask is not None)
        array = self.arrays[ref.array]
        combine = _ATOMICS[atomic] if atomic else None
        self.arrays[ref.array] = ref.view.store(
            array, jnp.asarray(value, array.dtype), mask, combine
        )

    def _old_value(self, eqn: Any, ref: Ref) -> Any:
        return self._load(ref) if id(eqn.outvars[0]) in self._used else None

    def _on_get(self, _eqn: Any, ref: Ref, *indices: Any, tree: Any) -> list[Any]:
        return [self._load(self._through(ref, tree.unflatten(indices)))]

    def _on_swap(self, eqn: Any, ref: Ref, value: Array, *indices: Any, tree: Any) -> list[Any]:
        ref = self._through(ref, tree.unflatten(indices))
        old = self._old_value(eqn, ref)
        self._store(ref, value)
        return [old]

    def _on_addupdate(self, _eqn: Any, ref: Ref, x: Array, *indices: Any, tree: Any) -> list[Any]:
        ref = self._through(ref, tree.unflatten(indices))
        self._store(ref, x, atomic="add")
        self.usages[ref.array].needs_order = True
        return []

    def _on_masked_load(self, _eqn: Any, *operands: Any, args_tree: Any, **_: Any) -> list[Any]:
        ref, transforms, mask, other = args_tree.unflatten(operands)
        value = self._load(self._through(ref, transforms))
        if self._unless_true(mask) is None:
            return [value]
        return [jnp.where(mask, value, jnp.asarray(0 if other is None else other, value.dtype))]

    def _on_masked_swap(self, eqn: Any, *operands: Any, args_tree: Any, **_: Any) -> list[Any]:
        ref, transforms, value, mask = args_tree.unflatten(operands)
        ref = self._through(ref, transforms)
        old = self._old_value(eqn, ref)
        self._store(ref, value, mask)
        return [old if old is None or mask is None else jnp.where(mask, old, value)]

    def _on_atomic_rmw(
        self, eqn: Any, *operands: Any, args_tree: Any, atomic_type: Any
    ) -> list[Any]:
        ref, transforms, value, mask = args_tree.unflatten(operands)
        ref = self._through(ref, transforms)
        old = self._old_value(eqn, ref)
        if old is not None and ref.view.may_repeat():
            return [self._one_by_one(ref, value, mask, atomic_type.value)]
        self._store(ref, value, mask, atomic_type.value)
        # Narrower floats are summed in f32 and then written back, which is not atomic.
        dtype = self.arrays[ref.array].dtype
        is_atomic = dtype.kind in "iuf" and dtype.itemsize >= 4 and atomic_type.value != "xchg"
        self.usages[ref.array].needs_order |= old is not None or not is_atomic
        return [old]

    def _one_by_one(self, ref: Ref, value: Array, mask: Any, atomic: str) -> Array:
        """Atomics whose indices may be equal, each of which must see those before it."""
        shape, dtype = ref.view.shape, self.arrays[ref.array].dtype
        terms = (jnp.asarray(value, dtype), True if mask is None else mask)
        flat = [jnp.broadcast_to(x, shape).ravel() for x in terms]

        def apply(array: Array, item: Any) -> tuple[Array, Array]:
            index, x, keep = item
            one = View((), tuple(Coordinate(i, None) for i in index))
            return one.store(array, x, keep, _ATOMICS[atomic]), one.load(array)

        indices = ref.view.indices().reshape(flat[0].size, -1)
        self._note(ref, atomic)
        self.usages[ref.array].needs_order = True
        self.arrays[ref.array], olds = lax.scan(apply, self.arrays[ref.array], (indices, *flat))
        return olds.reshape(shape)

    def _on_atomic_cas(self, _eqn: Any, ref: Ref, expected: Array, value: Array) -> list[Any]:
        old = self._load(ref)
        self._store(ref, value, old == expected)
        self.usages[ref.array].needs_order = True
        return [old]

    def _on_debug_barrier_p(self, _eqn: Any) -> list[Any]:
        return []  # A workgroup already meets between any store and a load of it.

    def _on_elementwise_inline_asm_p(self, _eqn: Any, *xs: Array, asm: str, **_: Any) -> list[Any]:
        if not asm.startswith("tanh.approx"):  # That is `approx_tanh`.
            raise Unsupported("has inline assembly")
        return [jnp.tanh(*xs)]

    def _on_run_scoped(self, _eqn: Any, *operands: Any, jaxpr: Any, **_: Any) -> list[Any]:
        first = len(self.arrays)
        for variable in jaxpr.invars:
            require_plain(variable.aval)
            self.arrays.append(jnp.zeros(variable.aval.shape, variable.aval.dtype))
            self.usages.append(Usage(is_scratch=True, is_written=True))
        refs = list(map(self.whole, range(first, len(self.arrays))))
        variables = [*jaxpr.constvars, *jaxpr.invars]
        results = self.run(jaxpr.replace(constvars=[], invars=variables), [*operands, *refs])
        del self.arrays[first:], self.usages[first:]
        return results

    # Control flow. The arrays that a body may write go through it as further values.

    def _threaded(self, operands: Sequence[Any]) -> tuple[list[Array], Callable[..., Any], Any]:
        """Those arrays, a function that runs a jaxpr on other values of them, and their setter."""
        refs = [x for x in operands if isinstance(x, Ref)]
        written = sorted({ref.array for ref in refs if self.usages[ref.array].is_written})

        def adopt(arrays: Sequence[Array]) -> None:
            for position, array in zip(written, arrays, strict=True):
                self.arrays[position] = array

        def run(jaxpr: Any, arguments: Any, arrays: Any, surely_runs: Any = False) -> Any:
            outer = list(self.arrays), self._surely_runs
            adopt(arrays)
            self._surely_runs = self._surely_runs & surely_runs
            results = self.run(jaxpr, arguments), [self.arrays[i] for i in written]
            self.arrays, self._surely_runs = outer
            return results

        return [self.arrays[i] for i in written], run, adopt

    def _on_cond(self, _eqn: Any, index: Any, *operands: Any, branches: Any, **_: Any) -> Any:
        if _.get("branches_platforms"):
            raise Unsupported("uses lax.platform_dependent")
        arrays, run, adopt = self._threaded(operands)
        span = self._span(index)

        def branch(number: int) -> Callable[[Any], Any]:
            surely_runs = (span.low == number) & (span.high == number) if span else False
            return lambda arrays: run(branches[number], operands, arrays, surely_runs)

        results, arrays = lax.switch(index, list(map(branch, range(len(branches)))), arrays)
        adopt(arrays)
        return results

    def _on_while(
        self, _eqn: Any, *operands: Any, cond_nconsts: int, body_nconsts: int, **jaxprs: Any
    ) -> Any:
        end = cond_nconsts + body_nconsts
        _require_values(operands[end:])
        arrays, run, adopt = self._threaded(operands)

        def test(carry: Any, arrays: Any) -> Any:
            return run(jaxprs["cond_jaxpr"], [*operands[:cond_nconsts], *carry], arrays)

        counter = counter_of_while(
            self._span,
            operands[:cond_nconsts],
            operands[cond_nconsts:end],
            operands[end:],
            **jaxprs,
        )

        def body(carry: Any, arrays: Any) -> Any:
            for position, span in counter.items():
                self._remember(carry[position], span)
            return run(jaxprs["body_jaxpr"], [*operands[cond_nconsts:end], *carry], arrays)

        # The condition may write too, as a spin lock's does, so it runs at the end of the body.
        def trip(loop: Any) -> Any:
            carry, arrays = body(*loop[1:])
            (again,), arrays = test(carry, arrays)
            return again, carry, arrays

        if jaxprs["cond_jaxpr"].out_avals[0].shape:
            raise Unsupported("has a loop under vmap whose length varies")
        (again,), arrays = test(operands[end:], arrays)
        start = again, list(operands[end:]), arrays
        _, results, arrays = lax.while_loop(lambda loop: loop[0], trip, start)
        adopt(arrays)
        return results

    def _on_scan(self, _eqn: Any, *operands: Any, jaxpr: Any, **params: Any) -> Any:
        if "ft_in" in params:
            constants, carried, _ = map(len, params["ft_in"].unpack())
        else:
            constants, carried = params["num_consts"], params["num_carry"]
        _require_values(operands[constants:])
        arrays, run, adopt = self._threaded(operands)

        initial = list(operands[constants : constants + carried])
        counters = counters_of_scan(self._span, jaxpr, constants, initial, params["length"])

        def trip(loop: Any, items: Any) -> Any:
            for position, span in counters.items():
                self._remember(loop[0][position], span)
            results, arrays = run(jaxpr, [*operands[:constants], *loop[0], *items], loop[1])
            return (results[:carried], arrays), results[carried:]

        start = initial, arrays
        (results, arrays), stacked = lax.scan(
            trip, start, operands[constants + carried :], params["length"], params["reverse"]
        )
        adopt(arrays)
        return [*results, *stacked]


def _require_values(operands: Sequence[Any]) -> None:
    if any(isinstance(x, Ref) for x in operands):
        raise Unsupported("carries a reference through a loop")
