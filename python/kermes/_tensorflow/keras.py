"""Gives Keras's jit_compile="auto" the CPU's meaning, and a compiled step's speed.

Left to itself, Keras would turn jit_compile on when it sees the device. XLA would then drop checks
and seeds, and refuse many ops. Each function that takes `original` stands in for that one.
"""

import threading
from typing import Any

import tensorflow as tf
import wrapt
from tensorflow.python.distribute import distribute_lib
from tensorflow.python.framework import config

from kermes._tensorflow import DEVICE_TYPE, Function, replace, steps
from kermes._tensorflow.faults import Faults


class Auto(int):
    """False to Keras, but not a False that the user chose."""


AUTO = Auto()


class Running(threading.local):
    step: Faults | None = None  # Those of the step that this thread is in.
    loop: set[Faults] | None = None  # Those of all steps of the fit, evaluate or predict.


running = Running()


def resolve_auto(original: Function, model: Any) -> Any:
    if config.get_visible_devices(DEVICE_TYPE):
        return AUTO
    others = {device.device_type for device in config.list_physical_devices()}
    return bool(others - {"CPU", DEVICE_TYPE}) and original(model)


def compile_config(original: Function, model: Any) -> Any:
    """So that a model that is saved and loaded keeps the choice."""
    found = original(model)
    return found | {"jit_compile": "auto"} if found and model._jit_compile is AUTO else found


def make_function(name: str) -> Function:
    def make(original: Function, model: Any, *args: Any, **kwargs: Any) -> Any:
        before = getattr(model, name)
        result = original(model, *args, **kwargs)
        made = getattr(model, name)
        if made is not before and model.jit_compile is AUTO and not model.run_eagerly:
            setattr(model, name, watched(made, Faults()))
        return result

    return make


def watched(step: Function, faults: Faults) -> Any:
    def call(original: Function, _: Any, args: Any, kwargs: Any) -> Any:
        if not tf.executing_eagerly():  # Nothing would raise the faults of the caller's graph.
            return original(*args, **kwargs)
        running.step = faults
        try:
            results = original(*args, **kwargs)
        except tf.errors.OpError:
            faults.settle()  # A fault would be the cause.
            raise
        finally:
            running.step = None
        if running.loop is None:
            faults.settle()
        else:
            running.loop.add(faults)
            faults.poll()
        return results

    return wrapt.FunctionWrapper(step, call)


def settle_loop() -> None:
    for faults in running.loop or ():
        faults.settle()


def run_loop(original: Function, *args: Any, **kwargs: Any) -> Any:
    settle_loop()
    outer, running.loop = running.loop, set()
    try:
        return original(*args, **kwargs)
    finally:
        try:
            settle_loop()
        finally:
            running.loop = outer


def metrics_result(original: Function, model: Any) -> Any:
    """Keras asks at the end of each epoch, before a callback can save or report anything."""
    if tf.executing_eagerly():
        settle_loop()
    return original(model)


def run_step(original: Function, strategy: Any, fn: Function, *args: Any, **kwargs: Any) -> Any:
    """Keras traces each step through Strategy.run, with or without a strategy of the user's."""
    is_local = strategy is distribute_lib._get_default_strategy() or isinstance(
        strategy, tf.distribute.MirroredStrategy | tf.distribute.OneDeviceStrategy
    )
    faults = running.step
    if faults is None or not is_local or tf.executing_eagerly():
        return original(strategy, fn, *args, **kwargs)
    running.step = None
    try:
        return steps.trace(lambda: original(strategy, fn, *args, **kwargs), (args, kwargs), faults)
    finally:
        running.step = faults


def adapt(module: Any) -> None:
    if ".tensorflow." not in module.Trainer.__module__:
        return
    replace(distribute_lib.StrategyBase, "run", run_step)
    replace(module.Model, "_resolve_auto_jit_compile", resolve_auto)
    replace(module.Model, "get_compile_config", compile_config)
    replace(module.Model, "get_metrics_result", metrics_result)
    for name in ("train_function", "test_function", "predict_function"):
        replace(module.Model, f"make_{name}", make_function(name))
    for name in ("fit", "evaluate", "predict"):
        replace(module.Model, name, run_loop)


def initialize() -> None:
    wrapt.register_post_import_hook(adapt, "keras.src.models.model")
