"""The order of the folders in src/, which the lint holds their includes to."""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"
INCLUDE = re.compile(r'^\s*#\s*include\s+["<]([^">]+)[">]', re.MULTILINE)

# Each may include only those before it.
LAYERS = [
    "support", "ir", "expand", "import", "partition", "passes", "plan", "kernel", "cost",
    "schedule", "codegen", "compiler", "runtime", "pjrt", "commands", "cli", "tensorflow",
]  # fmt: skip

# What some files must not know of, though it comes before them.
KEPT_FROM = {
    "schedule/gpu/tile/": ("plan/", "schedule/elements.h", "schedule/gpu/context.h"),
    "codegen/": ("plan/", "schedule/"),
    "kernel/": ("plan/",),
}
MAY_USE_LLVM = ("codegen/", "compiler/checksum.cc", "runtime/collectives/tcp/credentials.cc")


def is_allowed(file: str, header: str) -> bool:
    own, other = file.partition("/")[0], header.partition("/")[0]
    if other in ("llvm", "llvm-c", "lld"):
        return file.startswith(MAY_USE_LLVM)
    if any(file.startswith(part) and header.startswith(kept) for part, kept in KEPT_FROM.items()):
        return False
    return other not in LAYERS or LAYERS.index(other) <= LAYERS.index(own)


def violations(files: list[Path], source: Path = SOURCE) -> list[str]:
    found = []
    for file in files:
        if not file.is_relative_to(source):
            continue
        name = file.relative_to(source).as_posix()
        if name.partition("/")[0] not in LAYERS:
            found.append(f"src/{name}: its folder has no place in tools/layers.py")
            continue
        found += [
            f"src/{name}: includes {header}, against the order in tools/layers.py"
            for header in INCLUDE.findall(file.read_text())
            if not is_allowed(name, header)
        ]
    return found
