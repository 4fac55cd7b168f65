"""The rules by which primitives become StableHLO for Kermes, where JAX's own do not serve."""

import dataclasses
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import jax
from jax.interpreters import mlir

from kermes._jax import PLATFORM, Disguised, feature, lowers_for_kermes, private

# The custom calls of these rules. Exported programs hold them, so they never change.
FMA, GRID = "kermes.fma", "kermes.grid"


@feature("host callbacks do not work")
def enable_callbacks() -> None:
    """Has callbacks lowered as for a TPU: to sends and receives, which any plugin can serve."""
    callback = private("callback")
    emit = callback.emit_python_callback
    if not callable(callback._emit_tpu_python_callback):
        raise TypeError("_emit_tpu_python_callback is not a function")

    def emit_anywhere(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        if lowers_for_kermes(ctx):
            ctx = ctx.replace(module_context=Disguised(ctx.module_context, platforms=("tpu",)))
            # A callback gets whole arrays, and a send ends only when its callback has.
            kwargs |= {"partitioned": False, "returns_token": False}
        return emit(ctx, *args, **kwargs)

    for module in (callback, mlir):
        vars(module)["emit_python_callback"] = emit_anywhere


# For each feature: a module, its primitive, and the platform whose lowering suits Kermes too.
_BORROWED_LOWERINGS = {
    "jax.debug.callback": ("debugging", "debug_callback_p", "tpu"),
    "jax.debug.print": ("debugging", "debug_print_p", "tpu"),
    "checkify.debug_check": ("checkify", "check_p", "cpu"),
    "Offloading to the host": ("dispatch", "device_put_p", "tpu"),
    "lax.pbroadcast": ("lax.parallel", "pbroadcast_p", "rocm"),
    "jax.nn.scaled_matmul": ("cudnn.scaled_matmul_stablehlo", "_scaled_matmul_p", "rocm"),
}
if hasattr(jax.lax, "fmuladd"):
    # Its usual lowering is an op that is newer than the StableHLO that Kermes asks for.
    _BORROWED_LOWERINGS["lax.fmuladd"] = ("lax.lax", "fmuladd_p", "tpu")


def borrow_lowerings() -> None:
    for name, (module, primitive_name, platform) in _BORROWED_LOWERINGS.items():
        with feature(f"{name} does not work"):
            primitive = getattr(private(f"{module}"), primitive_name)
            rules = private("interpreters.mlir")._platform_specific_lowerings
            rules[PLATFORM][primitive] = rules[platform][primitive]


def lower_linear_algebra(rules: list[Callable[..., Any]]) -> None:
    for rule in rules:
        with feature(f"{rule.__name__} is slow or missing"):
            primitive = getattr(private("lax.linalg"), f"{rule.__name__}_p")
            lowering = mlir.lower_fun(rule, multiple_results=primitive.multiple_results)
            mlir.register_lowering(primitive, lowering, platform=PLATFORM)


@feature("jax.export refuses some linear algebra")
def allow_export(targets: list[str]) -> None:
    private("export._export")._CUSTOM_CALL_TARGETS_GUARANTEED_STABLE.update(targets)


def _choose_branch(branches: Any) -> Any:
    """Adds Kermes to the platforms of one branch of `lax.platform_dependent`.

    The CPU's comes before a GPU's, which usually calls a handler that needs HIP or CUDA.
    """
    if not branches or any(names is None or PLATFORM in names for names in branches):
        return branches
    for platform in ("cpu", "rocm", "cuda"):
        if any(platform in names for names in branches):
            return tuple((*names, PLATFORM) if platform in names else names for names in branches)
    return branches


def _with_branch(parameter: str, rule: Any, ctx: Any, /, *operands: Any, **params: Any) -> Any:
    if parameter in params:
        params[parameter] = _choose_branch(params[parameter])
    return rule(ctx, *operands, **params)


def _inline(_rule: Any, ctx: Any, /, *operands: Any, call: Any, **_: Any) -> Any:
    """Kermes's partitioner cuts the function itself, so it needs none of the user's rules."""
    return mlir.lower_fun(private("core").jaxpr_as_fun(call))(ctx, *operands)


def _fma(_rule: Any, ctx: Any, /, *operands: Any) -> Any:
    """Its own op is newer than the StableHLO that Kermes asks for."""

    def call(*terms: jax.Array) -> Any:
        whole = jax.numpy.broadcast_arrays(*terms)
        return jax.ffi.ffi_call(FMA, whole[0], custom_call_api_version=1)(*whole)

    return mlir.lower_fun(call, multiple_results=False)(ctx, *operands)


def _pallas(function: str, /, *args: Any, **params: Any) -> Any:
    """Pallas is slow to import, and most programs have none."""
    return getattr(import_module("kermes._jax.pallas.call"), function)(*args, **params)


# By the primitive's name, since its module may never be imported. Each is first given JAX's rule.
_OVERRIDES: dict[str, Callable[..., Any]] = {
    "cond": partial(_with_branch, "branches_platforms"),
    "custom_partitioning": _inline,
    "fma": _fma,
    "mpmd_map": partial(_pallas, "lower_mpmd_map"),
    "pallas_call": partial(_pallas, "lower_pallas_call"),
    "platform_index": partial(_with_branch, "platforms"),
}


def _as_for_cpu(rule: Any, ctx: Any, /, *operands: Any, **params: Any) -> Any:
    """The rule may check the module's platform. The primitives that it uses go by `ctx`'s own."""
    if not lowers_for_kermes(ctx):
        return rule(ctx, *operands, **params)
    module = Disguised(ctx.module_context, platforms=("cpu",))
    inner = ctx.replace(module_context=module, platforms=(PLATFORM,))
    results = rule(inner, *operands, **params)
    ctx.tokens_out = inner.tokens_out
    return results


def _refuse(name: str, platforms: list[str], /, *_args: Any, **_params: Any) -> Any:
    raise NotImplementedError(
        f"Kermes cannot run the primitive '{name}', which has a lowering only for "
        f'{" and ".join(platforms)}. Choose the library\'s plain JAX ("xla") implementation, or '
        "install its build for the CPU."
    )


class _Rules(dict[Any, Any]):
    """Kermes's entry in JAX's table. Libraries add primitives at any time, so it looks late."""

    def __init__(self, by_platform: dict[str, Any], defaults: dict[Any, Any]) -> None:
        super().__init__(by_platform[PLATFORM])
        self._by_platform, self._defaults = by_platform, defaults

    def get(self, primitive: Any, default: Any = None) -> Any:
        if own := super().get(primitive):
            return own
        if usual := self._defaults.get(primitive):
            if override := _OVERRIDES.get(primitive.name):
                return dataclasses.replace(usual, rule=partial(override, usual.rule))
            return default
        others = {
            platform: rules[primitive]
            for platform, rules in self._by_platform.items()
            if rules is not self and primitive in rules
        }
        if not others:
            return default
        if of_cpu := others.get("cpu"):
            return dataclasses.replace(of_cpu, rule=partial(_as_for_cpu, of_cpu.rule))
        refusal = partial(_refuse, primitive.name, list(others))
        return dataclasses.replace(next(iter(others.values())), rule=refusal)

    __getitem__ = get

    def __contains__(self, primitive: object) -> bool:
        return self.get(primitive) is not None


@feature("Keras's LSTM fails on a card")
def refuse_cudnn_rnn() -> None:
    """Keras tries it on any GPU, and has a plain loop for a RuntimeError while tracing."""

    def refuse(*_: Any) -> None:
        raise RuntimeError(
            "jax.experimental.rnn.lstm needs cuDNN or MIOpen, which Kermes does not use. Call "
            "lstm_ref, from the same module."
        )

    vars(private("lib").gpu_rnn).setdefault("compute_rnn_workspace_reserve_space_sizes", refuse)


@feature("Pallas, and libraries that have rules only for the CPU, do not work")
def fall_back_to_other_rules() -> None:
    internal = private("interpreters.mlir")
    table = internal._platform_specific_lowerings
    table[PLATFORM] = _Rules(table, internal._lowerings)
