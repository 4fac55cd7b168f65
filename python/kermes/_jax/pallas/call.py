"""Lowers a `pallas_call`: as one launch if it can, else as a loop, else by JAX's interpreter."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.mlir import ir
from jax.interpreters import mlir

from kermes._jax import private, warn_once
from kermes._jax.lowerings import GRID
from kermes._jax.pallas import Unsupported
from kermes._jax.pallas.order import Usage, loses_original, parallel_axes
from kermes._jax.pallas.padding import padded_shapes, resized
from kermes._jax.pallas.step import Ref, Step, require_plain

core, func = private("core"), private("lib.mlir.dialects").func

# A grid with no parallel axis and a block larger than this is better spread over the whole device.
_LARGEST_LONE_BLOCK = 1 << 16


def _plain(aval: Any) -> Any:
    """Without its sharding, its memory space and its weak type."""
    return core.ShapedArray(aval.shape, aval.dtype)


def _is_for_triton(compiler_params: Any) -> bool:
    return "triton" in type(compiler_params).__module__


class Kernel:
    """A call's arrays are numbered: its operands, then its results, and then its scratch memory."""

    def __init__(
        self, ctx: Any, in_place: bool, jaxpr: Any, grid_mapping: Any, **params: Any
    ) -> None:
        self._jaxpr, self._mapping, self._params = jaxpr, grid_mapping, params["compiler_params"]
        operands = ctx.avals_in[grid_mapping.num_dynamic_grid_bounds :]
        scratch = [variable.aval for variable in jaxpr.invars[grid_mapping.slice_scratch_ops]]
        for aval in [*operands, *ctx.avals_out, *scratch]:
            require_plain(aval)
        self.avals = list(map(_plain, [*operands, *ctx.avals_out, *scratch]))
        self.results = range(len(operands), len(self.avals) - len(scratch))
        self.scratch = range(self.results.stop, len(self.avals))
        state = private("state")
        writes = (state.WriteEffect, state.AccumEffect)
        written = {effect.input for effect in jaxpr.effects if isinstance(effect, writes)}
        changed = [i for i in range(len(operands)) if jaxpr.invars[i] in written]

        # The operand that each array starts as, and the array that each reference points into. On
        # a TPU and in the interpreter, a step's input does not change as its alias is written.
        self.sources = {i: i for i in range(len(operands))}
        self._homes = list(range(len(self.avals)))
        self._on_trial = []  # The operands that share their result's array only if none can tell.
        for operand, result in params["input_output_aliases"]:
            self.sources[self.results[result]] = operand
            must_share = operand in changed or _is_for_triton(self._params)
            if must_share or in_place:
                self._homes[operand] = self.results[result]
                self._on_trial += [] if must_share else [operand]
        self.written = [*(i for i in changed if self._homes[i] == i), *self.results]
        self.usages: list[Usage] = []

    def step(self, grid: Sequence[Any], ids: Sequence[Array], arrays: Sequence[Array]) -> Any:
        step = Step(self._mapping, grid, ids, arrays)
        for i, usage in enumerate(step.usages):
            usage.is_scratch = i in self.scratch
            usage.is_written = usage.is_scratch or i in self.written
        count = self._mapping.num_index_operands

        def marked(i: int, ref: Ref) -> Ref:
            return replace(ref, wants_original=i in self._on_trial)

        scalars = [marked(i, step.whole(self._homes[i])) for i in range(count)]
        blocks = [
            marked(i, step.block(self._homes[i], mapping, scalars))
            for i, mapping in enumerate(self._mapping.block_mappings, count)
        ]
        step.run(self._jaxpr, [*scalars, *blocks, *map(step.whole, self.scratch)])
        self.usages = step.usages
        return [step.arrays[i] for i in [*self.written, *self.scratch]]

    @cached_property
    def traced_step(self) -> Callable[..., Any]:
        """For a grid of fixed size. Tracing it fills `usages`."""
        grid = self._mapping.grid
        ids = [core.ShapedArray((), np.int32)] * len(grid)
        jaxpr = jax.make_jaxpr(lambda *args: self.step(grid, *args))(ids, self.avals)
        return lambda _grid, ids, arrays: core.jaxpr_as_fun(jaxpr)(*ids, *arrays)

    def is_changed_by_sharing(self) -> bool:
        usages = [self.usages[self._homes[operand]] for operand in self._on_trial]
        return any(loses_original(self._mapping.grid, usage) for usage in usages)

    def declared_parallel(self) -> set[int]:
        mapped = self._mapping.vmapped_dims
        own = [axis for axis in range(len(self._mapping.grid)) if axis not in mapped]
        if self.written[0] not in self.results:
            mapped = ()  # `vmap` gives each item results of its own, but they may share an operand.
        if _is_for_triton(self._params):
            return {*own, *mapped}
        semantics = getattr(self._params, "dimension_semantics", None) or ()
        said = [
            axis for axis, x in zip(own, semantics, strict=False) if "parallel" in str(x).lower()
        ]
        return {*said, *mapped}

    def sweep(self, step: Any, grid: Any, fixed: dict[int, Any], given: dict[int, Array]) -> Any:
        """Runs in order the steps with the `fixed` ids. Arrays that are not given start as 0."""
        arrays = [given.get(i, jnp.zeros(x.shape, x.dtype)) for i, x in enumerate(self.avals)]
        carried = [*self.written, *self.scratch]
        free = [axis for axis in range(len(grid)) if axis not in fixed]

        def trip(number: Any, values: Any) -> Any:
            ids = fixed | _ids(number, grid, free)
            current = dict(enumerate(arrays)) | dict(zip(carried, values, strict=True))
            return step(grid, [ids[axis] for axis in range(len(grid))], list(current.values()))

        count = jnp.int32(math.prod(grid[axis] for axis in free))
        values = lax.fori_loop(np.int32(0), count, trip, [arrays[i] for i in carried])
        return values[: len(self.written)]


def _ids(number: Any, grid: Sequence[Any], axes: Sequence[int]) -> dict[int, Any]:
    ids = {}
    for axis in reversed(axes):
        size = jnp.int32(grid[axis])
        ids[axis], number = lax.rem(number, size), lax.div(number, size)
    return ids


def _lower(ctx: Any, function: Any, avals_in: Any, avals_out: Any, operands: Any) -> Any:
    inner = ctx.replace(avals_in=avals_in, avals_out=avals_out, const_lowering={})
    results = mlir.lower_fun(function)(inner, *operands)
    ctx.set_tokens_out(inner.tokens_out)
    return list(results)


def _as_loop(ctx: Any, kernel: Kernel, step: Any, sizes: Sequence[Any], operands: Any) -> Any:
    bounds = sum(not isinstance(size, int) for size in sizes)

    def run(*values: Array) -> Any:
        rest = (jnp.int32(x) for x in values[:bounds])
        grid = [size if isinstance(size, int) else next(rest) for size in sizes]
        given = {i: values[bounds + source] for i, source in kernel.sources.items()}
        return kernel.sweep(step, grid, {}, given)[-len(kernel.results) :]

    return _lower(ctx, run, list(map(_plain, ctx.avals_in)), ctx.avals_out, operands)


def _as_grid(ctx: Any, kernel: Kernel, grid: Any, axes: Sequence[int], operands: Any) -> Any:
    """src/import/rules/grid.cc has the contract of the custom call."""
    written = sorted(kernel.written, key=lambda i: i not in kernel.sources)
    read = [i for i in kernel.sources if i not in written and kernel.usages[i].kinds]

    def item(*values: Array) -> Any:
        given = dict(zip([*written, *read], values[:-1], strict=True))
        results = kernel.sweep(kernel.traced_step, grid, _ids(values[-1], grid, axes), given)
        return [results[kernel.written.index(i)] for i in written]

    module = ctx.module_context
    avals = [*(kernel.avals[i] for i in [*written, *read]), core.ShapedArray((), np.int32)]
    types = [ir.RankedTensorType.get(x.shape, mlir.dtype_to_ir_type(x.dtype)) for x in avals]
    body = func.FuncOp("grid", (types, types[: len(written)]), visibility="private", ip=module.ip)
    name = module.symbol_table.insert(body).value
    with ir.InsertionPoint(entry := body.add_entry_block()):
        func.ReturnOp(_lower(ctx, item, avals, avals[: len(written)], entry.arguments))
    call = private("interpreters.mlir").custom_call(
        GRID,
        result_types=types[: len(written)],
        operands=[operands[kernel.sources[i]] for i in [*written, *read] if i in kernel.sources],
        called_computations=[name],
        backend_config=str(math.prod(grid[axis] for axis in axes)),
    )
    return [call.results[written.index(i)] for i in kernel.results]


def _compile(ctx: Any, operands: Any, params: dict[str, Any]) -> Any:
    grid = params["grid_mapping"].grid
    is_fixed = all(isinstance(size, int) for size in grid)
    kernel = Kernel(ctx, is_fixed, **params)
    if ctx.dim_var_values or not kernel.results:
        raise Unsupported("has no result, or is exported for several platforms or sizes")
    if not is_fixed:
        results = _as_loop(ctx, kernel, kernel.step, grid, operands)
        _warn(params["jaxpr"], "has a grid whose size is known only at run time")
        return results
    if 0 in grid:
        raise Unsupported("has an empty grid")
    step = kernel.traced_step
    if kernel.is_changed_by_sharing():
        kernel = Kernel(ctx, False, **params)
        step = kernel.traced_step
    axes = parallel_axes(grid, kernel.usages, kernel.declared_parallel())
    largest = max(math.prod(variable.aval.shape) for variable in params["jaxpr"].invars)
    if all(grid[axis] == 1 for axis in axes) and largest > _LARGEST_LONE_BLOCK:
        return _as_loop(ctx, kernel, step, grid, operands)
    return _as_grid(ctx, kernel, grid, axes, operands)


def _with_whole_blocks(ctx: Any, operands: Any, params: dict[str, Any]) -> Any:
    given = [*ctx.avals_in, *ctx.avals_out]
    shapes = {} if _is_for_triton(params["compiler_params"]) else padded_shapes(given, **params)
    if not shapes:
        return _compile(ctx, operands, params)
    padded = [core.ShapedArray(shapes.get(i, x.shape), x.dtype) for i, x in enumerate(given)]
    wide = ctx.replace(avals_in=padded[: len(operands)], avals_out=padded[len(operands) :])

    def resize(avals_in: Any, avals_out: Any, values: Any) -> Any:
        def run(*arrays: Array) -> list[Array]:
            return [resized(x, y.shape) for x, y in zip(arrays, avals_out, strict=True)]

        return _lower(ctx.replace(), run, list(map(_plain, avals_in)), avals_out, values)

    results = _compile(wide, resize(ctx.avals_in, wide.avals_in, operands), params)
    results = resize(wide.avals_out, ctx.avals_out, results)
    ctx.set_tokens_out(ctx.tokens_in)
    return results


def _warn(jaxpr: Any, reason: object) -> None:
    warn_once(
        f"Kermes interprets the Pallas kernel {jaxpr.debug_info.func_src_info}, because it "
        f"{reason}. Its steps run one after the other, which is slow."
    )


def _interpret(rule: Any, ctx: Any, operands: Any, params: Any, jaxpr: Any, reason: object) -> Any:
    try:
        results = rule(ctx, *operands, **params | {"interpret": True})
    except Exception as error:
        raise NotImplementedError(
            f"Kermes cannot compile the Pallas kernel {jaxpr.debug_info.func_src_info}, because it "
            f"{reason}, and JAX cannot interpret it: {error}\nUse a kernel in portable Pallas, or "
            'the library\'s plain JAX ("xla") implementation.'
        ) from error
    _warn(jaxpr, reason)
    return results


def lower_pallas_call(rule: Any, ctx: Any, *operands: Any, **params: Any) -> Any:
    if params["interpret"]:
        return rule(ctx, *operands, **params)
    try:
        with private("config")._check_vma(False):
            return _with_whole_blocks(ctx, operands, params)
    except Unsupported as reason:
        return _interpret(rule, ctx, operands, params, params["jaxpr"], reason)
    except (AttributeError, KeyError, TypeError) as error:
        unknown = f"needs internals of JAX {jax.__version__} that Kermes does not know ({error!r})"
        return _interpret(rule, ctx, operands, params, params["jaxpr"], unknown)


def lower_mpmd_map(_rule: Any, ctx: Any, *operands: Any, **params: Any) -> Any:
    """That is `pl.kernel`, whose meshes are a TPU's cores or NVIDIA's warpgroups."""
    rule = private("pallas.mpmd")._mpmd_map_fallback_lowering
    if params["interpret"]:
        return rule(ctx, *operands, **params)
    return _interpret(rule, ctx, operands, params, params["jaxprs"][0], "runs on a mesh of cores")
