"""Reads the file that `kermes sim --stats` writes."""

import json
from collections import Counter
from pathlib import Path


class Stats:
    """Each reading counts what the program's own kernels have done since the reading before."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self.before: dict[tuple[str, int, int], Counter[str]] = {}

    def kernels(self) -> list[Counter[str]]:
        """The counts of each kernel that was launched, with the scratch bytes that it needs."""
        launched = []
        for kernel in json.loads(self.path.read_text())["kernels"]:
            if kernel.pop("runtime"):
                continue
            scratch_bytes = kernel.pop("scratch_bytes")
            identity = (kernel.pop("name"), kernel.pop("vgprs"), scratch_bytes)
            counts = Counter(kernel)
            counts.subtract(self.before.get(identity, {}))
            self.before[identity] = Counter(kernel)
            if counts["launches"] > 0:
                counts["scratch_bytes"] = scratch_bytes
                launched.append(counts)
        return launched

    def total(self) -> Counter[str]:
        return sum(self.kernels(), Counter())
