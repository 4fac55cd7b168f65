"""Gives Keras's jit_compile="auto" the CPU's meaning, and a compiled step's speed.

Left to itself, Keras would turn jit_compile on when it sees the device. XLA would then drop checks
and seeds, and refuse many ops. Each function that takes `original` stands in for that one.
"""

import functools
import itertools
import threading
import warnings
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


class Step:
    """One of a model's three functions. A batch whose clusters XLA refuses runs op by op."""

    def __init__(self, compiled: Function, make_plain: Function, as_argument: Function) -> None:
        self.plain = functools.cache(make_plain)
        self._compiled, self._as_argument = compiled, as_argument
        self._faults = Faults()
        self._first: Any = None  # The types of the first batch.
        self._refused: set[Any] = set()  # The shapes of the batches that XLA refused.

    def run(self, batch: Any) -> Any:
        if self._first is None:
            self._first = tf.nest.map_structure(type_of, batch)
        if self._refused and shapes_of(batch) in self._refused:
            return self._run_plain(batch)
        try:
            return self.run_compiled(self._as_argument(batch))
        except tf.errors.OpError as error:
            if not steps.is_from_a_cluster(error):
                raise
            cause = error.message
        results = self._run_plain(batch)  # If the model is at fault, this says so.
        if not self._refused:
            warnings.warn(f"Kermes runs a Keras step op by op, since: {cause}", stacklevel=2)
        self._refused.add(shapes_of(batch))
        return results

    def _run_plain(self, batch: Any) -> Any:
        self._faults.settle()
        return self._fallback(batch)

    @functools.cached_property
    def _fallback(self) -> Any:
        """Having seen the first batch, it leaves the same sizes unknown as Keras's own would."""
        plain = self.plain()
        function = tf.function(
            lambda batch: plain(self._as_argument(batch)), reduce_retracing=True, autograph=False
        )
        function.get_concrete_function(self._first)
        return function

    def run_compiled(self, argument: Any) -> Any:
        running.step = self._faults
        try:
            results = self._compiled(argument)
        except tf.errors.OpError:
            self._faults.settle()  # A fault would be the cause.
            raise
        finally:
            running.step = None
        if running.loop is None:
            self._faults.settle()
        else:
            running.loop.add(self._faults)
            self._faults.poll()
        return results


def type_of(x: Any) -> Any:
    return None if x is None else tf.type_spec_from_value(x)


def shapes_of(batch: Any) -> Any:
    return tuple(
        str(getattr(x, "shape", "")) for x in tf.nest.flatten(batch, expand_composites=True)
    )


def make_function(name: str) -> Function:
    def make(original: Function, model: Any, *args: Any, **kwargs: Any) -> Any:
        before = getattr(model, name)
        result = original(model, *args, **kwargs)
        made = getattr(model, name)
        if made is before or model.jit_compile is not AUTO or model.run_eagerly:
            return result

        def make_plain() -> Any:
            current = getattr(model, name)
            original(model, force=True)
            plain = getattr(model, name)
            setattr(model, name, current)
            return plain

        step = Step(made, make_plain, lambda x: x if name == "predict_function" else iter([x]))
        # An older Keras takes the batch within the graph, where it could not be used again.
        takes_batches = name != "predict_function" and not hasattr(made, "get_concrete_function")

        def call(_: Function, __: Any, args: Any, kwargs: Any) -> Any:
            if not tf.executing_eagerly():  # Nothing would raise the faults of the caller's graph.
                return step.plain()(*args, **kwargs)
            argument = next(itertools.chain(args, kwargs.values()))
            if name == "predict_function":
                return step.run(argument)
            if not takes_batches:
                return step.run_compiled(argument)
            batches = itertools.chain(
                [next(argument)], itertools.islice(argument, model.steps_per_execution - 1)
            )
            return [step.run(batch) for batch in batches][-1]

        setattr(model, name, wrapt.FunctionWrapper(made, call))
        return result

    return make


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
