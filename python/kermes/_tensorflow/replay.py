"""Adds the nodes of a body to the graph that is being traced."""

import functools
from collections.abc import Iterable, MutableMapping, Sequence
from typing import Any

import tensorflow as tf

from kermes._tensorflow import checks, dataflow, lowerings
from kermes._tensorflow.dataflow import Body, Node, Value


class Replay:
    """Copies nodes as they are. `tensors` holds all values so far, but for the static ones."""

    def __init__(self, tensors: MutableMapping[Value, Any]) -> None:
        self.tensors = tensors
        self._static: dict[Value, Any] = {}

    def get(self, values: Iterable[Value]) -> list[Any]:
        return [self.tensors[v] if v in self.tensors else self._make_static(v) for v in values]

    def add(self, node: Node) -> None:
        self.define(node.outputs, self._make(node))

    def define(self, values: Sequence[Value], tensors: Sequence[Any]) -> None:
        self.tensors.update(zip(values, shaped_like(values, tensors), strict=True))

    def _make_static(self, value: Value) -> Any:
        pending = [value]  # A chain of them may be too long to recurse along.
        while value not in self._static:
            node = pending[-1].node
            if missing := [
                v for v in node.inputs if v not in self.tensors and v not in self._static
            ]:
                pending.append(missing[0])
                continue
            made = shaped_like(node.outputs, self._make(node))
            self._static.update(zip(node.outputs, made, strict=True))
            pending.pop()
        return self._static[value]

    def _make(self, node: Node) -> Sequence[Any]:
        inputs = self.get(node.inputs)
        with tf.device(node.device):
            return copy(node.op, inputs)


class CompiledReplay(Replay):
    """Copies nodes into a cluster, with their checks. `fault` is None if the step has no check."""

    def __init__(self, tensors: MutableMapping[Value, Any], fault: Any) -> None:
        super().__init__(tensors)
        self.fault = fault

    def _make(self, node: Node) -> Sequence[Any]:
        if node.bodies:
            return self._control(node)
        inputs = [None if v.tensor.dtype == tf.string else self.get([v])[0] for v in node.inputs]
        if checks.is_checked(node):
            self.fault = checks.check(node, inputs, self.fault)
        if node.op.type in checks.ASSERTIONS:
            return inputs[: len(node.outputs)]
        if node.has_effects and self.fault is not None:
            inputs = checks.guard(node, inputs, self.fault)
        return copy(node.op, inputs, (lowerings.find(node.op) or lowerings.Lowering()).label)

    def _run(self, body: Body, arguments: Sequence[Any], fault: Any) -> list[Any]:
        """The body's results, and then the fault after it."""
        inner = CompiledReplay({}, fault)
        inner.define(body.parameters, arguments)
        for node in body.nodes:
            if node.op.type != "Const":  # It may be an assertion's text.
                inner.add(node)
        return [*inner.get(body.results), inner.fault]

    def _control(self, node: Node) -> Sequence[Any]:
        given = self.get(node.inputs)
        is_loop = node.op.type in dataflow.LOOPS
        # What a loop keeps as it is stays outside, where XLA can see that it is constant.
        state = [*(given if is_loop else node.outputs), self.fault]
        changing = [i for i, value in enumerate(node.outputs) if not dataflow.invariant(value)]
        if any(checks.is_checked(inner) for body in node.bodies for inner in body.walk()):
            changing.append(len(node.outputs))

        def whole(changed: Sequence[Any]) -> list[Any]:
            by_place = dict(zip(changing, changed, strict=True))
            return [by_place.get(i, old) for i, old in enumerate(state)]

        def changes(body: Body, *arguments: Any) -> list[Any]:
            results = self._run(body, arguments[:-1], arguments[-1])
            return [results[i] for i in changing]

        if is_loop:
            condition, body = node.bodies
            [changed] = tf.while_loop(
                lambda changed: self._run(condition, whole(changed)[:-1], None)[0],
                lambda changed: [changes(body, *whole(changed))],
                [[state[i] for i in changing]],
            )
        else:
            branches = [functools.partial(changes, b, *given[1:], self.fault) for b in node.bodies]
            if node.op.type in dataflow.CONDITIONALS:
                changed = tf.nest.flatten(tf.cond(given[0], *branches))
            else:
                changed = tf.nest.flatten(tf.switch_case(given[0], branches))
        *results, self.fault = whole(changed)
        return results


def shaped_like(values: Sequence[Value], tensors: Sequence[Any]) -> Sequence[Any]:
    for value, tensor in zip(values, tensors, strict=True):
        tensor.set_shape(value.tensor.shape)
    return tensors


def copy(op: Any, inputs: Sequence[Any], label: str = "") -> Sequence[Any]:
    graph = tf.compat.v1.get_default_graph()
    attributes = dict(op.node_def.attr)
    attributes.pop("_class", None)  # It names ops of the old graph.
    if label:
        attributes["_kernel"] = tf.compat.v1.AttrValue(s=label.encode())
    for value in attributes.values():
        for function in [value.func] if value.HasField("func") else value.list.func:
            graph._add_function_recursive(op.graph._get_function(function.name))
    types = [tensor.dtype for tensor in op.outputs]
    return list(graph.create_op(op.type, inputs, types, name=op.name, attrs=attributes).outputs)
