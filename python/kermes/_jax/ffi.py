"""`jax.ffi`: a call of a handler for the CPU becomes a host callback.

The callback runs that one op on XLA's CPU back end, which is in every jaxlib. So a handler gets the
runtime that it was written for, with its layouts, aliases, state, scratch memory and thread pool.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from kermes._jax import PLATFORM, feature, is_card, lowers_for_kermes, private, warn_once


def _is_array(value: Any) -> bool:
    return isinstance(value.type, ir.RankedTensorType)


def _aval(value: Any) -> Any:
    dtypes = private("interpreters.mlir")._dtype_to_ir_type
    dtype = next(dtype for dtype in dtypes if _is_of(value, dtype))
    return jax.core.ShapedArray(value.type.shape, dtype)


def _is_of(value: Any, dtype: Any) -> bool:
    element = private("interpreters.mlir").dtype_to_ir_type(dtype)
    return bool(dtype != jax.dtypes.float0 and element == value.type.element_type)


def _program_of(call: Any) -> str:
    """A module that holds only this op. Its tokens stay behind, as callbacks keep their order."""
    func, module = private("lib.mlir.dialects").func, ir.Module.create()
    types = [[x.type for x in xs if _is_array(x)] for xs in (call.operands, call.results)]
    with ir.InsertionPoint(module.body):
        entry = func.FuncOp("main", tuple(types)).add_entry_block()
    with ir.InsertionPoint(entry):
        arguments = iter(entry.arguments)
        operands = [
            next(arguments) if _is_array(x) else stablehlo.create_token() for x in call.operands
        ]
        copy = call.operation.clone()
        for i, operand in enumerate(operands):
            copy.operands[i] = operand
        func.ReturnOp([x for x in copy.results if _is_array(x)])
    return str(module)


@lru_cache(maxsize=256)
def _compile(program: str) -> Any:
    cpu = jax.local_devices(backend="cpu")[0]
    options = private("compiler").get_compile_options(1, 1, np.array([[cpu.id]]))
    return cpu.client.compile_and_load(program, [cpu], options)


def _as_callback(ctx: Any, call: Any) -> Any:
    executable = _compile(_program_of(call))
    (cpu,) = executable.local_devices()

    def run(*arrays: Any) -> Sequence[Any]:
        with jax.enable_x64(True):
            done = executable.execute_sharded(jax.device_put(arrays, cpu), with_tokens=True)
        done.consume_token().block_until_ready()
        return tuple(np.asarray(x) for (x,) in done.disassemble_into_single_device_arrays())

    operands = [x for x in call.operands if _is_array(x)]
    operand_avals = list(map(_aval, operands))
    result_avals = [_aval(x) for x in call.results if _is_array(x)]
    arrays, *_ = private("callback").emit_python_callback(
        ctx, run, None, operands, operand_avals, result_avals, has_side_effect=True
    )
    rest = iter(arrays)
    results = [next(rest) if _is_array(x) else stablehlo.create_token() for x in call.results]
    call.operation.erase()
    return SimpleNamespace(results=results)


def _serve(ctx: Any, target: str, call: Any) -> Any:
    xla = private("lib").xla_client
    jax.devices("cpu")  # Handlers are held back until that back end has started.
    if target in xla.custom_call_targets("Host"):
        if is_card(jax.local_devices(backend=PLATFORM)[0]):
            warn_once(
                f"Kermes runs the foreign function {target} on the CPU, which it was written for. "
                "Each call copies its arrays to the host and back."
            )
        return _as_callback(ctx, call)
    for platform, waiting in xla._custom_callback.items():
        if any(name == target for name, *_ in waiting):
            raise NotImplementedError(
                f"The foreign function {target} is registered only for {platform}, and Kermes has "
                "no HIP or CUDA stream to give it. Install the library's build for the CPU, which "
                "Kermes can call, or choose its plain JAX or Pallas implementation."
            )
    return call


@feature("jax.ffi does not work")
def run_handlers_on_the_host() -> None:
    """`ffi_call` and `ffi_lowering` both end in the function that this replaces."""
    ffi = private("ffi")
    build = ffi.build_ffi_lowering_function

    def build_ffi_lowering_function(call_target_name: str, **options: Any) -> Callable[..., Any]:
        emit = build(call_target_name, **options)

        def lower(ctx: Any, *operands: Any, **attributes: Any) -> Any:
            call = emit(ctx, *operands, **attributes)
            if not lowers_for_kermes(ctx) or ctx.module_context.lowering_parameters.for_export:
                return call
            return _serve(ctx, call_target_name, call)

        return lower

    for module in (ffi, jax.ffi):
        vars(module)["build_ffi_lowering_function"] = build_ffi_lowering_function
