"""Draws a curve of some runs, in a panel for each dataset."""

from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.jobs import Result
from benchmarks.markdown import title

COLOURS = ("#0072b2", "#e69f00", "#777777")


class Panel(NamedTuple):
    name: str
    runs: dict[str, list[Result]]
    drifts: tuple[int, ...] = ()


def draw(panels: list[Panel], curve: str, file: Path, description: str) -> str:
    """Returns the Markdown that shows it."""
    if not (panels := [panel for panel in panels if any(panel.runs.values())]):
        return "Not run."
    from matplotlib.figure import Figure  # An optional dependency, like the peers.
    from matplotlib.ticker import EngFormatter

    across = 2 if len(panels) in (2, 4) else min(len(panels), 3)
    down = ceil(len(panels) / across)
    figure, legend = Figure(figsize=(10, 2.5 * down + 0.4), layout="constrained"), {}
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(down, across, place + 1)
        for order, (learner, results) in enumerate(panel.runs.items()):
            if results:
                rows, values = np.array([r.curves[curve] for r in results]).swapaxes(0, 1)
                style: dict[str, Any] = {"color": COLOURS[order], "zorder": len(COLOURS) - order}
                (legend[title(learner)],) = axes.plot(rows[0], values.mean(0), lw=1, **style)
                axes.fill_between(rows[0], values.min(0), values.max(0), alpha=0.2, lw=0, **style)
        for row in panel.drifts:
            if row < rows.max():
                axes.axvline(row, color="#cc3311", linestyle="--", linewidth=1, zorder=0)
        axes.set(title=panel.name, xlabel="row", ylabel=curve)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=3, frameon=False)
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=80)
    return f"![{description}]({file.parent.name}/{file.name})"
