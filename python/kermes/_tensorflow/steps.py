"""Compiles a step of a model as far as that keeps its meaning, which jit_compile does not.

The step is traced, divided into clusters, and traced again with each cluster as a compiled call.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.ops import control_flow_ops, control_flow_util, resource_variable_ops

from kermes._tensorflow import DEVICE_TYPE, checks, clusters, dataflow
from kermes._tensorflow.dataflow import Node
from kermes._tensorflow.faults import Faults
from kermes._tensorflow.replay import CompiledReplay, Replay

SCOPE = "kermes_cluster"


def is_from_a_cluster(error: tf.errors.OpError) -> bool:
    """A cluster fails only before it has begun: it does not compile, or finds no memory."""
    is_stopped = isinstance(error, tf.errors.CancelledError | tf.errors.DeadlineExceededError)
    return SCOPE in error.message and not is_stopped


class AsIfCompiled(control_flow_ops.XLAControlFlowContext):  # type: ignore[misc]
    """In this context, TensorFlow writes the gradients of loops and branches as XLA needs them."""

    @classmethod
    @contextlib.contextmanager
    def entered(cls) -> Iterator[None]:
        scope = cls()
        scope.Enter()
        try:
            yield
        finally:
            scope.Exit()


def is_within_jit_compile() -> bool:
    graph = tf.compat.v1.get_default_graph()
    while graph is not None:
        scope = control_flow_util.GetContainingXLAContext(graph._get_control_flow_context())
        if scope and not isinstance(scope, AsIfCompiled):
            return True
        graph = getattr(graph, "outer_graph", None)
    return False


def trace(step: Callable[[], Any], data: Any, faults: Faults) -> Any:
    """Adds `step()`, which works on `data`, to the graph that is being traced."""
    plan = Plan(AsIfCompiled.entered()(step), data)
    if any(
        node.bodies for cluster in plan.clusters if not cluster.device for node in cluster.nodes
    ):
        plan = Plan(step, data)
    return plan.emit(faults)


class Plan:
    def __init__(self, step: Callable[[], Any], data: Any) -> None:
        self._function = tf.function(lambda: step(), autograph=False).get_concrete_function()
        self._body = dataflow.read(self._function.graph)
        self._given = dict(zip(self._body.parameters, self._function.captured_inputs, strict=True))
        homes = {v: x.device for v, x in self._given.items() if is_variable_of_one_shape(v.tensor)}
        parts = {part.ref() for part in ragged_parts(data)}
        ragged = [value for value, tensor in self._given.items() if tensor.ref() in parts]
        default = default_device(homes.values())
        self.clusters, analysis = clusters.divide(self._body, default, homes, ragged)

        self._shared = analysis.sources(self._body.results)  # Values that leave their cluster.
        for cluster in self.clusters:
            members = set(cluster.nodes)
            taken = analysis.sources(value for node in members for value in node.inputs)
            self._shared.update(value for value in taken if value.node not in members)
        nodes = [node for node in self._body.nodes if node in analysis.compiled]
        self._is_checked = any(map(checks.is_checked, self._body._replace(nodes=nodes).walk()))

    def emit(self, faults: Faults) -> Any:
        outer = Replay(dict(self._given))
        left: dict[str, Any] = {}  # The fault that each device's last cluster left.
        for _, level in itertools.groupby(self.clusters, lambda cluster: cluster.level):
            earlier = dict(left)
            for _, device, nodes in level:
                if not device:
                    add_uncompiled(outer, nodes, earlier.values())
                elif not self._is_checked:
                    self._call(outer, device, nodes, None, [])
                else:
                    others = [fault for other, fault in earlier.items() if other != device]
                    left[device] = self._call(outer, device, nodes, faults.on(device), others)
        results = iter(outer.get(self._body.results))
        return tf.nest.map_structure(
            lambda traced: None if traced is None else next(results),
            self._function.structured_outputs,
            expand_composites=True,
        )

    def _call(
        self, outer: Replay, device: str, nodes: Sequence[Node], variable: Any, others: list[Any]
    ) -> Any:
        """Adds a cluster, and gives the fault that it leaves in the variable."""
        outputs = [value for node in nodes for value in node.outputs if value in self._shared]

        def cluster() -> tuple[list[Any], Any]:
            fault = None
            if variable is not None:
                fault = functools.reduce(checks.first, others, variable.value())
            inner = CompiledReplay(dict(outer.tensors), fault)
            for node in nodes:
                inner.add(node)
            if variable is not None:
                variable.assign(inner.fault, read_value=False)
            return inner.get(outputs), inner.fault

        with tf.device(device), tf.name_scope(SCOPE):
            results, fault = tf.function(cluster, jit_compile=True, autograph=False)()
        outer.define(outputs, results)
        return fault


def add_uncompiled(outer: Replay, nodes: Sequence[Node], faults: Iterable[Any]) -> None:
    """An effect, such as printing, cannot be undone. So it waits for the checks before it."""
    if not any(node.has_effects for node in nodes):
        faults = []
    passed = [tf.raw_ops.Assert(condition=checks.is_clear(x), data=[x]) for x in faults]
    for node in nodes:
        with tf.control_dependencies(passed if node.has_effects else []):
            outer.add(node)


def is_variable_of_one_shape(tensor: Any) -> bool:
    if tensor.dtype != tf.resource:
        return False
    held = resource_variable_ops.get_resource_handle_data(tensor).shape_and_type
    return len(held) == 1 and tf.TensorShape(held[0].shape).is_fully_defined()


def ragged_parts(data: Any) -> Iterator[Any]:
    """The tensors within sparse and ragged ones whose lengths change from batch to batch."""
    for item in tf.nest.flatten(data):
        if isinstance(item, tf.distribute.DistributedValues):
            yield from ragged_parts(item.values)
        elif isinstance(item, tf.SparseTensor | tf.RaggedTensor):
            parts = tf.nest.flatten(item, expand_composites=True)
            yield from (part for part in parts if not part.shape.is_fully_defined())


def default_device(homes: Iterable[str]) -> str:
    """Where the ops go that name no device: to the caller's scope, or else to the variables."""
    if context.context().device_spec.device_type:
        return str(context.context().device_name)
    return next(filter(clusters.our_device, homes), f"/device:{DEVICE_TYPE}:0")
