"""Count what the main loop of a kernel does, from LLVM's assembly for an AMD card."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass

MATRIX = re.compile(r"v_(?:wmma|mfma)_\w+?_(\d+)x(\d+)x(\d+)")
LOAD = re.compile(r"(?:global|buffer|flat)_load_(\w+)")
# Matrix instructions come in several sizes, so figures are for this many multiply-adds.
UNIT = 16 * 16 * 16


@dataclass(frozen=True)
class Card:
    """What one SIMD offers. Four SIMDs share `shared_bytes`."""

    registers: int
    granule: int
    waves: int
    shared_bytes: int


CARDS = {
    "gfx1100": Card(registers=1536, granule=24, waves=16, shared_bytes=128 << 10),
    "gfx942": Card(registers=512, granule=8, waves=8, shared_bytes=64 << 10),
    "gfx1201": Card(registers=1536, granule=24, waves=16, shared_bytes=128 << 10),
}


@dataclass(frozen=True)
class MainLoop:
    kernel: str
    matrix: str  # As in "64 of 16x16x16".
    others: float  # Instructions for each UNIT, waits and no-ops included.
    global_bytes: float  # That a wave loads for each UNIT.
    registers: int
    spills: int  # Registers.
    shared_bytes: int
    occupancy: float  # Waves on each SIMD.


def blocks_of(code: str) -> tuple[list[list[str]], list[list[int]]]:
    """The mnemonics of each basic block, and the blocks that may follow it."""
    blocks: list[list[str]] = [[]]
    labels, targets = {}, {}
    for line in code.splitlines():
        name, *operands = line.partition(";")[0].split() or ["."]
        if name.startswith(".LBB"):
            labels[name.rstrip(":")] = len(blocks)
            blocks.append([])
        elif not name.startswith(".") and not name.endswith(":"):
            blocks[-1].append(name)
            if name.startswith(("s_branch", "s_cbranch")):
                targets[len(blocks) - 1] = operands[0]
                blocks.append([])
    successors = []
    for i, block in enumerate(blocks):
        ends = block[-1:] in (["s_branch"], ["s_endpgm"]) or i + 1 == len(blocks)
        successors.append(
            ([] if ends else [i + 1]) + ([labels[targets[i]]] if i in targets else [])
        )
    return blocks, successors


def loops_of(successors: list[list[int]]) -> list[set[int]]:
    """The blocks of each natural loop."""
    predecessors: defaultdict[int, list[int]] = defaultdict(list)
    latches: defaultdict[int, list[int]] = defaultdict(list)

    def visit(path: list[int]) -> None:
        for block in successors[path[-1]]:
            predecessors[block].append(path[-1])
            if block in path:
                latches[block].append(path[-1])
            elif len(predecessors[block]) == 1:
                visit([*path, block])

    visit([0])
    loops = []
    for header, pending in latches.items():
        loop = {header}
        while pending:
            if (block := pending.pop()) not in loop:
                loop.add(block)
                pending += predecessors[block]
        loops.append(loop)
    return loops


def bytes_loaded(mnemonic: str) -> int:
    """For one lane."""
    if not (load := LOAD.match(mnemonic)):
        return 0
    if words := re.search(r"dword(?:x(\d))?", load[1]):
        return 4 * int(words[1] or 1)
    if bits := re.search(r"(?:^|_)[bui](\d+)", load[1]):
        return int(bits[1]) // 8
    return 2 if "short" in load[1] else 1


def main_loop_of(code: str) -> list[str]:
    """The mnemonics of the innermost loop that loads and has the most matrix instructions.

    A loop with another inside has no static count, and is passed over. Both sides of a branch
    count.
    """
    blocks, successors = blocks_of(code)
    loops = loops_of(successors)
    bodies = [
        [name for block in loop for name in blocks[block]]
        for loop in loops
        if not any(other < loop for other in loops)
    ]
    bodies = [body for body in bodies if any(map(bytes_loaded, body))]
    return max(bodies, key=lambda body: sum(bool(MATRIX.match(name)) for name in body), default=[])


def occupancy(card: Card, registers: int, shared_bytes: int, workgroup_waves: int) -> float:
    waves = min(card.waves, card.registers // card.granule // math.ceil(registers / card.granule))
    workgroups = min(4 * waves // workgroup_waves, card.shared_bytes // max(shared_bytes, 1))
    return workgroups * workgroup_waves / 4


def main_loops(assembly: str, target: str, dynamic_shared_bytes: int = 0) -> list[MainLoop]:
    """One for each kernel that has a main loop on the matrix cores."""
    found = []
    metadata = assembly.partition("amdhsa.kernels:")[2].partition("amdhsa.target:")[0]
    for entry in re.split(r"^  - ", metadata, flags=re.MULTILINE)[1:]:
        fields = dict(re.findall(r"^    \.(\w+): +(\S+)$", "    " + entry, flags=re.MULTILINE))
        name, lanes = fields["name"], int(fields["wavefront_size"])
        body = main_loop_of(assembly.partition(f"\n{name}:")[2].partition(".Lfunc_end")[0])
        shapes = [match.groups() for match in map(MATRIX.match, body) if match]
        if not shapes:
            continue
        units = sum(math.prod(map(int, shape)) for shape in shapes) / UNIT
        registers = int(fields["vgpr_count"])
        shared_bytes = int(fields["group_segment_fixed_size"]) + dynamic_shared_bytes
        waves = math.ceil(int(fields["max_flat_workgroup_size"]) / lanes)
        found.append(
            MainLoop(
                kernel=name,
                matrix=f"{len(shapes)} of {' and '.join(sorted(set(map('x'.join, shapes))))}",
                others=(len(body) - len(shapes)) / units,
                global_bytes=lanes * sum(map(bytes_loaded, body)) / units,
                registers=registers,
                spills=int(fields["vgpr_spill_count"]) + int(fields["sgpr_spill_count"]),
                shared_bytes=shared_bytes,
                occupancy=occupancy(CARDS[target], registers, shared_bytes, waves),
            )
        )
    return found
