"""Writes figures, tables and pages."""

import platform
import re
import textwrap
from collections.abc import Iterable, Sequence
from importlib.metadata import distributions
from pathlib import Path
from statistics import fmean, stdev

NOT_RUN = "not run"
TITLES = {
    "aoil": "AOIL",
    "aoil-dae": "AOIL-DAE",
    "aoil-no-memory": "AOIL without memory",
    "oil-base": "OIL-Base",
    "ilstm": "ILSTM",
    "ilstm-gru": "ILSTM with GRU cells",
    "moa-arf": "MOA ARF",
    "moa-srp": "MOA SRP",
    "moa-levbag": "MOA LevBag",
    "moa-ozabag": "MOA OzaBag-ADWIN",
    "moa-samknn": "MOA SAM-kNN",
    "moa-nb": "Gaussian NB",
    "moa-nb-adwin": "NB with ADWIN",
    "moa-nb-page-hinkley": "NB with Page-Hinkley",
    "river-arf": "River ARF",
    "river-srp": "River SRP",
    "river-alma": "ALMA",
    "river-ogd": "OGD",
    "river-linear": "River linear",
    "river-knn": "River kNN",
    "river-tree": "River Hoeffding tree",
    "river-adaptive-tree": "River adaptive tree",
    "river-eager-tree": "River Hoeffding tree (grace_period=50)",
    "river-wide-arf": "River ARF (max_features=0.6)",
    "river-amrules": "River AMRules",
    "lightgbm": "LightGBM",
    "lightgbm-features": "LightGBM with our features",
    "vowpal-wabbit": "Vowpal Wabbit",
    "linear-aromma": "aROMMA",
    "naive-majority": "majority",
    "naive-last-label": "previous label",
    "naive-last-value": "last value",
}


def title(learner: str) -> str:
    family, _, member = learner.partition("-")
    return TITLES.get(learner, member.upper() if family == "linear" else learner)


def figure(values: Sequence[float], form: str = ".2f", scale: float = 100) -> str:
    """The mean over seeds and, with more than one, their standard deviation and their number."""
    if not values:
        return NOT_RUN
    mean = format(scale * fmean(values), form)
    if len(values) == 1:
        return mean
    return f"{mean} ± {scale * stdev(values):{form}} (n={len(values)})"


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def prose(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 100, break_on_hyphens=False)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def machine() -> str:
    described = Path("/proc/cpuinfo")
    model = described.exists() and re.search(r"model name\s*: (.*)", described.read_text())
    versions = [
        f"{name} {found.version}"
        for name in ("numba", "torch", "river", "capymoa", "lightgbm")
        for found in distributions(name=name)
    ]
    return f"{model[1] if model else platform.machine()}, with {', '.join(dict.fromkeys(versions))}"


def write(page: Path, blocks: Iterable[str]) -> None:
    page.parent.mkdir(parents=True, exist_ok=True)
    page.write_text("\n\n".join(block for block in blocks if block) + "\n", encoding="utf-8")
    print(f"Wrote {page}")
