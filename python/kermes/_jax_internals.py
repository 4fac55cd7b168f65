"""Every use of a private name of JAX's.

These names change without notice, so each function here is one feature: where JAX no longer has
what it needs, it says what is lost, and the rest goes on.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import jax

PLATFORM = "kermes"

logger = logging.getLogger("kermes")


@contextmanager
def _feature(consequence: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, KeyError, TypeError) as error:
        logger.warning(
            "Kermes does not know the internals of JAX %s (%r), so %s. A newer Kermes may.",
            jax.__version__,
            error,
            consequence,
        )


class _Disguised:
    """An object of JAX's, with some attributes replaced."""

    def __init__(self, original: Any, **replacements: Any) -> None:
        vars(self).update(replacements, _original=original)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


def _bridge() -> Any:
    return import_module("jax._src.xla_bridge")


def _registration() -> Any:
    return _bridge()._backend_factories[PLATFORM]


@_feature("it cannot be used")
def register(library: Path, priority: int, options: Callable[[], dict[str, str]]) -> None:
    _bridge().register_plugin(
        PLATFORM, library_path=str(library), priority=priority, options=options
    )


@_feature("several machines need KERMES_LISTEN_ADDRESS, and local_device_ids is ignored")
def distributed_setting() -> tuple[str, str] | None:
    """The coordinator's address and this process's cards, if there is a coordinator."""
    state = import_module("jax._src.distributed").global_state
    if state.client is None:
        return None
    return state.coordinator_address, jax.config.values["jax_rocm_visible_devices"]


@_feature("JAX's CPU back end may listen on the network")
def keep_cpu_off_the_network() -> None:
    jax.config.update("jax_cpu_collectives_implementation", None)  # type: ignore[no-untyped-call]


@_feature("donated buffers are not reused")
def enable_donation() -> None:
    import_module("jax._src.interpreters.mlir")._platforms_with_donation.append(PLATFORM)


@_feature("host callbacks do not work")
def enable_callbacks() -> None:
    """Has callbacks lowered as for a TPU: to sends and receives, which any plugin can serve."""
    callback = import_module("jax._src.callback")
    emit = callback.emit_python_callback
    if not callable(callback._emit_tpu_python_callback):
        raise TypeError("_emit_tpu_python_callback is not a function")

    def emit_anywhere(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        if tuple(ctx.module_context.platforms) == (PLATFORM,):
            ctx = ctx.replace(module_context=_Disguised(ctx.module_context, platforms=("tpu",)))
            # A callback gets whole arrays, and a send ends only when its callback has.
            kwargs |= {"partitioned": False, "returns_token": False}
        return emit(ctx, *args, **kwargs)

    for module in (callback, import_module("jax.interpreters.mlir")):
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
        with _feature(f"{name} does not work"):
            primitive = getattr(import_module(f"jax._src.{module}"), primitive_name)
            rules = import_module("jax._src.interpreters.mlir")._platform_specific_lowerings
            rules[PLATFORM][primitive] = rules[platform][primitive]


@_feature("JAX's persistent compilation cache is not used")
def enable_compilation_cache() -> None:
    cache = import_module("jax._src.compilation_cache")
    is_used = cache.is_cache_used
    vars(cache)["is_cache_used"] = lambda backend: is_used(
        _Disguised(backend, platform="gpu") if backend.platform == PLATFORM else backend
    )


@_feature('jax.devices("gpu") does not find its cards')
def answer_to_gpu(is_gpu: Callable[[jax.Device], bool]) -> None:
    """Only for look-ups: as one of the alias's platforms, Kermes would get CUDA's lowerings."""
    bridge = _bridge()
    canonicalize, backends = bridge.canonicalize_platform, bridge.backends

    def canonicalize_platform(platform: str) -> Any:
        client = backends().get(PLATFORM) if platform == "gpu" else None
        return PLATFORM if client and is_gpu(client.devices()[0]) else canonicalize(platform)

    bridge.canonicalize_platform = canonicalize_platform


def lower_linear_algebra(rules: list[Callable[..., Any]]) -> None:
    for rule in rules:
        with _feature(f"{rule.__name__} is slow or missing"):
            mlir = import_module("jax.interpreters.mlir")
            primitive = getattr(import_module("jax._src.lax.linalg"), f"{rule.__name__}_p")
            lowering = mlir.lower_fun(rule, multiple_results=primitive.multiple_results)
            mlir.register_lowering(primitive, lowering, platform=PLATFORM)


@_feature("jax.export refuses some linear algebra")
def allow_export(targets: list[str]) -> None:
    import_module("jax._src.export._export")._CUSTOM_CALL_TARGETS_GUARANTEED_STABLE.update(targets)


@_feature("a forked child that compiles may hang")
def refuse_to_compile(reason: str) -> None:
    """jaxlib compiles on threads that a forked child lacks, so the call never reaches Kermes."""

    def guarded(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(client: Any, *args: Any, **kwargs: Any) -> Any:
            if client.platform == PLATFORM:
                raise jax.errors.JaxRuntimeError(f"FAILED_PRECONDITION: {reason}")
            return method(client, *args, **kwargs)

        return call

    client_type = import_module("jax._src.lib").xla_client.Client
    for name in ("compile", "compile_and_load", "deserialize_executable"):
        setattr(client_type, name, guarded(getattr(client_type, name)))


@_feature("JAX calls it experimental")
def drop_experimental_warning() -> None:
    _registration().experimental = False


@_feature(f"a GPU is used only with JAX_PLATFORMS={PLATFORM}")
def after_other_plugins(action: Callable[[], None]) -> None:
    """JAX loads the installed plugins in no fixed order, and then those that a variable names."""
    bridge = _bridge()
    load_named = bridge.register_pjrt_plugin_factories_from_env

    def load_named_and_act() -> None:
        load_named()
        action()

    bridge.register_pjrt_plugin_factories_from_env = load_named_and_act


@_feature(f"a GPU is used only with JAX_PLATFORMS={PLATFORM}")
def start_early(priority_for: Callable[[list[jax.Device] | Exception], int]) -> None:
    """Creates the client now, and sets its priority from its devices or its failure.

    JAX reads all priorities before it creates any client. It is handed this same client next, so
    the devices are opened once. A failure reaches only those who ask for the platform by name.
    """
    registration = _registration()
    create = registration.factory
    registration.fail_quietly = True
    try:
        unclaimed = [create()]
    except RuntimeError as error:
        registration.priority = priority_for(error)
        return
    registration.priority = priority_for(unclaimed[0].devices())
    registration.factory = lambda: unclaimed.pop() if unclaimed else create()
