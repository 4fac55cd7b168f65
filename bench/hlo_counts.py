"""The launches and bytes of XLA:GPU's optimised HLO, by the rule of src/cost/counts.cc."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import prod


def find(pattern: str, text: str) -> re.Match[str]:
    """XLA does not promise the form of its text, so a surprise stops the count."""
    if found := re.search(pattern, text):
        return found
    raise ValueError(f"expected {pattern!r} in {text[:200]!r}")


def numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text)]


@dataclass
class Tensor:
    dims: list[int]
    item: float  # Bytes in an element.

    @property
    def size(self) -> int:
        return prod(self.dims)

    @property
    def bytes(self) -> float:
        return self.size * self.item


def tensors(text: str) -> list[Tensor]:
    """A type reads f32[2,3]. A truth value has no width in its name, and takes a byte."""
    found = re.findall(r"\b[a-z]+(\d*)\w*\[([\d, ]*)\]", text)
    return [Tensor(numbers(dims), int(bits or 8) / 8) for bits, dims in found]


@dataclass(eq=False)
class Op:
    opcode: str
    operands: list["Op"]
    results: list[Tensor]
    attributes: str = ""

    @property
    def size(self) -> int:
        return max((result.size for result in self.results), default=0)


TAKES_A_PART = {"slice", "gather", "dynamic-slice"}
UPDATES = {"dynamic-update-slice", "scatter"}
RENAMES = {"bitcast", "reshape"}
READS_ALL = {"dot", "ragged-dot", "convolution", "reduce", "reduce-window", "sort"} | UPDATES


def behind_renames(op: Op) -> Op:
    while op.opcode in RENAMES:
        op = op.operands[0]
    return op


def kernel_bytes(ops: list[Op], results: list[Op]) -> float:
    """What a kernel must read and write. `ops` come in an order in which they can run."""
    # For each op, the elements that each slice or result wants of it. Keeping those apart stops a
    # slice that has two readers from counting twice.
    wanted: dict[Op, dict[Op, int]] = defaultdict(dict)
    in_place, total = set(), 0.0
    for result in results:
        wanted[result][result] = result.size
        op = behind_renames(result)
        if op.opcode in UPDATES and behind_renames(op.operands[0]).opcode == "parameter":
            in_place.add(op)
            patch = op.operands[-1 if op.opcode == "scatter" else 1]
            changed = min(patch.size, op.size) * sum(tensor.item for tensor in op.results)
            total += changed * (2 if op.opcode == "scatter" else 1)  # A scatter also reads them.
        else:
            total += sum(tensor.bytes for tensor in result.results)
    for op in reversed(ops):
        count = min(sum(wanted[op].values()), op.size)
        if op.opcode == "parameter" and count:
            total += count * op.results[0].item
        for index, operand in enumerate(op.operands if count else []):
            if op in in_place and index < len(op.results):
                continue
            if op.opcode in READS_ALL:
                wants = {operand: operand.size}
            elif op.opcode in TAKES_A_PART or operand.size < op.size:
                wants = {op: min(count, operand.size)}
            else:
                wants = wanted[op]
            wanted[operand].update(wants)
    return total


@dataclass
class Tally:
    """Launches and bytes for each kernel, and what makes the totals unsure."""

    launches: Counter[str] = field(default_factory=Counter)
    bytes: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    doubts: set[str] = field(default_factory=set)

    def add(self, name: str, times: int, launches: int, size: float) -> None:
        self.launches[name] += times * launches
        self.bytes[name] += times * size


FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all"}
FREE |= {"add-dependency", "opt-barrier"}
# Each is taken to be one kernel, and one pass over its arrays. XLA gives AMD's the same names.
PRODUCTS = ("__cublas$gemm", "__cublas$lt$", "__cudnn$conv")


def read_hlo(text: str) -> dict[str, list[Op]]:
    """Each computation's ops, ending with its root. The entry is called ENTRY."""
    computations = {}
    for name, body in re.findall(r"^(ENTRY|%\S+) .*\{\n((?:  .*\n)*)\}", text, re.MULTILINE):
        ops: dict[str, Op] = {}
        roots = []
        for line in body.splitlines():
            pattern = r"^  (ROOT )?(%\S+) = (\(.*?\)|\S+) ([\w-]+)\(([^)]*)\)(.*)"
            is_root, op_name, types, opcode, operands, rest = find(pattern, line).groups()
            inputs = [ops[operand] for operand in re.findall(r"%[\w.-]+", operands)]
            ops[op_name] = Op(opcode, inputs, tensors(types), rest)
            roots += [ops[op_name]] if is_root else []
        computations[name] = [op for op in ops.values() if op not in roots] + roots
    return computations


def count_hlo(computations: dict[str, list[Op]], name: str, times: int, tally: Tally) -> None:
    for op in computations[name]:
        if op.opcode in FREE:
            continue
        read = sum(t.bytes for operand in dict.fromkeys(op.operands) for t in operand.results)
        written = sum(tensor.bytes for tensor in op.results)
        launches, size, label = 1, read + written, op.opcode
        if op.opcode in ("while", "conditional", "call"):
            trips = re.search(r'"known_trip_count":\{"n":"(\d+)"', op.attributes)
            if not trips and op.opcode != "call":
                tally.doubts.add("a loop or a branch depends on data")
            called = re.findall(r"%[\w.-]+", op.attributes)
            # With a known count, XLA does not launch the condition.
            for inner in [find(r"body=(%[\w.-]+)", op.attributes)[1]] if trips else called:
                if inner in computations:
                    count_hlo(computations, inner, times * int(trips[1] if trips else 1), tally)
            continue
        if op.opcode == "fusion":
            label = find(r"calls=(%[\w.-]+)", op.attributes)[1]
            ops = computations[label]
            size = kernel_bytes(ops, ops[-1].operands if ops[-1].opcode == "tuple" else ops[-1:])
        elif op.opcode == "fft":
            # At least a pass for each axis. XLA scales an inverse in a further pass, and copies the
            # input of a real inverse first.
            kind, lengths = find(r"fft_type=(\w+), fft_length=\{(.*?)\}", op.attributes).groups()
            more = [max(read, written)] * (len(numbers(lengths)) - 1)
            more += {"IFFT": [written], "IRFFT": [read, written]}.get(kind, [])
            launches, size = 1 + len(more), size + 2 * sum(more)
        elif op.opcode == "custom-call":
            label = find(r'custom_call_target="(.*?)"', op.attributes)[1]
            if label.startswith(PRODUCTS):
                size = read + op.results[0].bytes  # The last result is only a workspace.
            elif "sort" not in label.lower():
                tally.doubts.add(f"{label} hides its kernels")
        tally.add(f"{label} {op.results[0].dims}", times, launches, size)


def count(text: str) -> Tally:
    tally = Tally()
    count_hlo(read_hlo(text), "ENTRY", 1, tally)
    return tally
