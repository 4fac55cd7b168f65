"""Draws every program in the files that `beside.py --save` wrote, with a bar for each peer."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib import pyplot

PEERS = {"cpu": "XLA:CPU", "pytorch": "PyTorch", "numpy": "NumPy"}
PANELS = {"Run": "run_seconds", "Compile": "compile_seconds"}
INCHES_A_ROW = 0.2


def speed_up(row: dict[str, Any], measure: str) -> float:
    return float(row[measure][1] / row[measure][0])


def draw(rows: list[dict[str, Any]], path: Path) -> None:
    rows = sorted(rows, key=lambda row: (row["peer"] == "cpu", speed_up(row, "run_seconds")))
    size = 9, 1 + INCHES_A_ROW * len(rows)
    figure, panels = pyplot.subplots(1, 2, sharey=True, figsize=size, layout="constrained")
    for axes, (title, measure) in zip(panels, PANELS.items(), strict=True):
        for colour, peer in enumerate(dict.fromkeys(row["peer"] for row in reversed(rows))):
            if title == "Compile" and peer in ("pytorch", "numpy"):
                continue  # They compile nothing.
            ratios = {
                i: speed_up(row, measure) for i, row in enumerate(rows) if row["peer"] == peer
            }
            widths, label = [r - 1 for r in ratios.values()], PEERS.get(peer, peer)
            bars = axes.barh(list(ratios), widths, left=1, color=f"C{colour}", label=label)
            axes.bar_label(bars, [f"{r:.1f}" for r in ratios.values()], padding=2)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=title, xscale="log", xlabel="Times as fast as the peer")
        axes.set_xticks([0.25, 1, 4, 16], ["0.25", "1", "4", "16"])
        axes.set_yticks(range(len(rows)), [row["name"] for row in rows])
        axes.margins(x=0.15, y=0.5 / len(rows))
        axes.use_sticky_edges = False
        axes.minorticks_off()
    panels[0].legend(loc="center right")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", type=Path)
    parser.add_argument("results", type=Path, nargs="+")
    options = parser.parse_args()
    rows = [row for path in options.results for row in json.loads(path.read_text())]
    with pyplot.rc_context({"svg.fonttype": "none", "font.size": 9}):
        draw(rows, options.chart)


if __name__ == "__main__":
    main()
