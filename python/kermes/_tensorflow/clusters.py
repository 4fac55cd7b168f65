"""Divides a function into clusters that each compile whole, and the ops between them.

TensorFlow's own auto-clustering would take lowerings that differ from the CPU, and breaks loops.
"""

import bisect
import collections
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from kermes._tensorflow import DEVICE_TYPE, checks, dataflow, lowerings
from kermes._tensorflow.dataflow import Body, Node, Value

SHAPE_OPS = {"Shape", "ShapeN", "Size", "Rank", "TensorListElementShape", "TensorListLength"}
# The shapes of these ops' results may follow from their inputs' values.
SHAPED_BY_VALUES = re.compile(
    "Where|Unique|DynamicPartition|Sparse|Ragged|Segment|Bincount|ListDiff|NonMaxSuppression"
    "|SetOperation|StringSplit|Decoder|ReadVariableOp|TensorList|While|If$|Case$"
)
# These take a sparse tensor, and give one of its dense shape.
DENSIFIERS = {"SparseTensorDenseMatMul", "SparseToDense"}


class Cluster(NamedTuple):
    level: int  # Clusters of one level do not depend on each other.
    device: str | None  # None for ops that run one by one.
    nodes: Sequence[Node]


class Analysis:
    """Finds the nodes of a body that compile.

    A value is static if it follows from constants and shapes. Such values belong to no cluster,
    since each that needs one makes its own. A value is ragged if its shape may follow from data,
    so that a cluster that took it would be compiled again at every step.
    """

    def __init__(
        self,
        body: Body,
        static: Iterable[Value] = (),
        ragged: Iterable[Value] = (),
        excluded: Collection[Node] = (),
    ) -> None:
        self.static, self.ragged = set(static), set(ragged)
        self.compiled: set[Node] = set()
        for node in body.nodes:
            if node.op.type == "Const" or (node not in excluded and self._compiles(node)):
                self.compiled.add(node)
                if self._is_static(node):
                    self.static.update(node.outputs)
            elif self._may_be_ragged(node):
                self.ragged.update(v for v in node.outputs if not v.tensor.shape.is_fully_defined())

    def sources(self, values: Iterable[Value]) -> set[Value]:
        """The values, with each static one replaced by those whose shapes it follows from."""
        seen = set(values)
        pending = list(seen & self.static)
        while pending:
            found = set(pending.pop().node.inputs) - seen
            seen |= found
            pending += found & self.static
        return seen - self.static

    def _compiles(self, node: Node) -> bool:
        if self.ragged.intersection(node.inputs):
            return False
        if node.bodies:
            if any(value.tensor.dtype == tf.string for value in (*node.inputs, *node.outputs)):
                return False
            if node.op.type not in dataflow.LOOPS and any(map(is_list, node.outputs)):
                return False  # XLA ends the process if a branch has only a stand-in for the list.
            return keeps_shapes(node) and all(self._body_compiles(node, b) for b in node.bodies)
        if node.op.type in checks.ASSERTIONS:
            return checks.has_fixed_message(node)
        if node.has_effects and not checks.can_guard(node):
            return False
        if dataflow.must_compile(node.op):
            return True
        lowering = lowerings.find(node.op)
        if not lowering or makes_list_grow(node.op):
            return False
        return self.static.issuperset(node.inputs[i] for i in lowering.constants)

    def _body_compiles(self, node: Node, body: Body) -> bool:
        is_loop = node.op.type in dataflow.LOOPS
        if is_loop and body is node.bodies[0] and any(map(checks.is_checked, body.walk())):
            return False  # A condition cannot pass a fault on.
        given = map(dataflow.invariant, node.outputs) if is_loop else node.inputs[1:]
        pairs = zip(body.parameters, given, strict=True)
        inner = Analysis(body, [parameter for parameter, value in pairs if value in self.static])
        return inner.compiled.issuperset(body.nodes)

    def _may_be_ragged(self, node: Node) -> bool:
        if node.op.type in DENSIFIERS:
            return False
        if self.ragged.intersection(node.inputs) or SHAPED_BY_VALUES.search(node.op.type):
            return True
        constants = (lowerings.find(node.op) or lowerings.Lowering()).constants
        return not self.static.issuperset(node.inputs[i] for i in constants)

    def _is_static(self, node: Node) -> bool:
        if node.op.type in ("Const", "VariableShape") or node.op.type in SHAPE_OPS:
            return True
        if node.op._is_stateful or not self.static.issuperset(node.inputs):
            return False
        lowering = lowerings.find(node.op)  # XLA cannot evaluate one of the adapter's own.
        return bool(lowering and not lowering.label and not any(map(is_list, node.outputs)))


def is_list(value: Value) -> bool:
    return bool(value.tensor.dtype == tf.variant)


def keeps_shapes(node: Node) -> bool:
    """Whether each result has one shape, whichever branch is taken or however many trips."""
    is_loop = node.op.type in dataflow.LOOPS
    rows = [node.inputs, node.outputs] if is_loop else [body.results for body in node.bodies]
    shapes = [[value.tensor.shape for value in row] for row in rows]
    return all(row == shapes[0] for row in shapes)


def makes_list_grow(op: tf.Operation) -> bool:
    """A compiled list is an array, whose length must be known at the start."""
    if op.type == "EmptyTensorList":
        return bool(tf.get_static_value(op.inputs[1]) == -1)
    return op.type == "TensorListSetItem" and bool(op.get_attr("resize_if_index_out_of_bounds"))


def our_device(name: str) -> str | None:
    """The name in one spelling, if it is that of a KERMES device in this process."""
    spec = tf.DeviceSpec.from_string(name)
    is_ours = spec.device_type == DEVICE_TYPE and spec.job in (None, "localhost")
    return f"/device:{DEVICE_TYPE}:{spec.device_index or 0}" if is_ours else None


def divide(
    body: Body, default: str, homes: Mapping[Value, str], ragged: Collection[Value]
) -> tuple[list[Cluster], Analysis]:
    """The clusters in an order to run them in. `homes` has the variables that may be in one."""
    devices = {}
    for node in body.nodes:
        names = [homes.get(value, "CPU") for value in node.resources] or [node.device or default]
        found = set(map(our_device, names))
        devices[node] = found.pop() if len(found) == 1 else None
    excluded = {node for node in body.nodes if not devices[node] and node.op.type not in SHAPE_OPS}
    while True:
        analysis = Analysis(body, ragged=ragged, excluded=excluded)
        nodes = [node for node in body.nodes if analysis.static.isdisjoint(node.outputs)]
        places = {node: devices[node] if node in analysis.compiled else None for node in nodes}
        sources = {node: analysis.sources(node.inputs) for node in nodes}
        needs = {node: [*(value.node for value in sources[node]), *node.after] for node in nodes}
        levels = assign_levels(places, needs)
        keys = {node: (levels[node], places[node] or "") for node in nodes}

        # A list cannot pass into a cluster, or out of one.
        edges = [(value, node) for node in nodes for value in sources[node]]
        cut = {value.node for value in body.results if is_list(value)}
        for value, user in edges:
            if is_list(value) and keys.get(value.node) != keys[user]:
                cut.update([value.node, user])
        if not cut & analysis.compiled - excluded:
            break
        excluded |= cut
    members = collections.defaultdict(list)
    for node in nodes:
        members[keys[node]].append(node)
    return [Cluster(key[0], key[1] or None, members[key]) for key in sorted(members)], analysis


def assign_levels(
    places: Mapping[Node, str | None], needs: Mapping[Node, Sequence[Node]]
) -> dict[Node, int]:
    """Levels rise along each edge from one place to another, so clusters form no cycle.

    A node then sinks to the last cluster that it can join. So a variable is read where it is used,
    and written after as many checks as may be.
    """
    levels: dict[Node, int] = {}
    users = collections.defaultdict(list)
    for node, place in places.items():
        earlier = [other for other in needs[node] if other in places]
        levels[node] = max((levels[o] + (places[o] != place) for o in earlier), default=0)
        for other in earlier:
            users[other].append(node)
    taken = {p: sorted({levels[n] for n in places if places[n] == p}) for p in {*places.values()}}
    for node, place in reversed(list(places.items())):
        if place:
            limits = (levels[user] - (places[user] != place) for user in users[node])
            limit = min(limits, default=taken[place][-1])
            levels[node] = taken[place][bisect.bisect_right(taken[place], limit) - 1]
    return levels
