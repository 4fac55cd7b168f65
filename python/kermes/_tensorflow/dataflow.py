"""A traced function as plain dataflow: calls are inlined, and what nothing needs is gone."""

import dataclasses
import graphlib
import heapq
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.framework import auto_control_deps, auto_control_deps_utils
from tensorflow.python.ops import control_flow_util_v2

CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
LOOPS = {"While", "StatelessWhile"}
CONDITIONALS = {"If", "StatelessIf"}
SWITCHES = {"Case", "StatelessCase"}


class Value(NamedTuple):
    node: "Node"
    output: int

    @property
    def tensor(self) -> Any:
        """The tensor as it was traced, which tells the type and the shape."""
        return self.node.op.outputs[self.output]


@dataclasses.dataclass(eq=False)
class Node:
    op: Any
    inputs: Sequence[Value] = ()
    device: str = ""
    # The stateful nodes that a stateful one must follow.
    after: Sequence["Node"] = ()
    # A loop's condition and body, or the branches of a conditional.
    bodies: Sequence["Body"] = ()

    @property
    def outputs(self) -> list[Value]:
        return [Value(self, i) for i in range(len(self.op.outputs))]

    @property
    def resources(self) -> list[Value]:
        return [value for value in self.inputs if value.tensor.dtype == tf.resource]

    @property
    def has_effects(self) -> bool:
        """Reading a variable is no effect, and nor is drawing a random number."""
        if self.bodies:
            return any(node.has_effects for body in self.bodies for node in body.nodes)
        if not auto_control_deps.op_is_stateful(self.op):
            return False
        reads, writes = auto_control_deps_utils.get_read_write_resource_inputs(self.op)
        return bool(writes) or not reads


class Body(NamedTuple):
    parameters: Sequence[Value]
    nodes: Sequence[Node]  # Each comes after all that it needs.
    results: Sequence[Value]

    def walk(self) -> Iterator[Node]:
        for node in self.nodes:
            yield node
            for body in node.bodies:
                yield from body.walk()


def read(graph: Any) -> Body:
    parameters = [Value(Node(tensor.op), 0) for tensor in graph.inputs]
    nodes: list[Node] = []
    results = _inline(graph, parameters, "", (), nodes)
    needed = {value.node for value in results}
    for node in reversed(nodes):
        if node in needed or node.has_effects:
            needed.update([node], (value.node for value in node.inputs))
    for node in nodes:
        node.after = [other for other in node.after if other in needed]
    return Body(parameters, [node for node in nodes if node in needed], results)


def _inline(
    graph: Any, arguments: Sequence[Value], device: str, after: Sequence[Node], nodes: list[Node]
) -> list[Value]:
    """Adds the graph's ops to `nodes`, and gives its results."""
    values = {tensor.op: [value] for tensor, value in zip(graph.inputs, arguments, strict=True)}
    stateful: dict[Any, Sequence[Node]] = {}  # What following an op means following.
    for op in _in_order(graph.get_operations()):
        if op in values:
            continue
        inputs = [values[tensor.op][tensor.value_index] for tensor in op.inputs]
        controls = [node for other in op.control_inputs for node in stateful.get(other, ())]
        earlier = list(dict.fromkeys([*after, *controls])) if op._is_stateful else ()
        first = len(nodes)
        if op.type == "Identity" and (not op.device or op.outputs[0].dtype == tf.resource):
            values[op] = inputs
        elif op.type in CALLS and not must_compile(op):
            callee = _callee(op, op.get_attr("f"), op.inputs)
            values[op] = _inline(callee, inputs, op.device or device, earlier, nodes)
        elif assertion := _guarded_assertion(op):
            values[op] = _inline(assertion, inputs[1:], op.device or device, earlier, nodes)
        else:
            nodes.append(Node(op, inputs, op.device or device, earlier, _bodies(op)))
            values[op] = [invariant(value) or value for value in nodes[-1].outputs]
        stateful[op] = [node for node in nodes[first:] if node.op._is_stateful] or controls
    return [values[tensor.op][tensor.value_index] for tensor in graph.outputs]


def _in_order(ops: Sequence[Any]) -> Iterator[Any]:
    """As they were made, where possible: a gradient gives a loop inputs that are newer than it."""
    places = {op: i for i, op in enumerate(ops)}
    needs = {
        places[op]: [places[x] for x in (*(t.op for t in op.inputs), *op.control_inputs)]
        for op in ops
    }
    sorter = graphlib.TopologicalSorter(needs)
    sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        for i in sorter.get_ready():
            heapq.heappush(ready, i)
        yield ops[ready[0]]
        sorter.done(heapq.heappop(ready))


def must_compile(op: Any) -> bool:
    """Whether it calls a function that has jit_compile=True."""
    attributes = op.node_def.attr
    return op.type in CALLS and "_XlaMustCompile" in attributes and attributes["_XlaMustCompile"].b


def invariant(value: Value) -> Value | None:
    """For a loop's result that no trip changes, what the loop was given."""
    loop, i = value
    is_kept = loop.op.type in LOOPS and loop.bodies[1].results[i] == loop.bodies[1].parameters[i]
    return loop.inputs[i] if is_kept else None


def _callee(op: Any, function: Any, like: Sequence[Any]) -> Any:
    return control_flow_util_v2.get_func_graph(op, [tensor.shape for tensor in like], function.name)


def _bodies(op: Any) -> list[Body]:
    if op.type in LOOPS:
        functions, like = [op.get_attr("cond"), op.get_attr("body")], op.outputs
    elif op.type in CONDITIONALS:
        functions, like = [op.get_attr("then_branch"), op.get_attr("else_branch")], op.inputs[1:]
    else:
        functions, like = op.get_attr("branches") if op.type in SWITCHES else [], op.inputs[1:]
    return [read(_callee(op, function, like)) for function in functions]


def _guarded_assertion(op: Any) -> Any:
    """tf.debugging.Assert hides its op in a branch, which tests the same condition again."""
    if op.type != "If" or "AssertGuard" not in op.name.rpartition("/")[2]:
        return None
    return _callee(op, op.get_attr("else_branch"), op.inputs[1:])
