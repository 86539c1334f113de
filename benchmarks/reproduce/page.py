"""docs/reproduction.md. Every figure and verdict in it is computed from the cache."""

from pathlib import Path

from benchmarks.jobs import Cache
from benchmarks.markdown import machine, prose
from benchmarks.reproduce import aoil, aoil_claims, ilstm, published
from benchmarks.reproduce.findings import Findings
from benchmarks.reproduce.plan import QUICK_ROWS, Plan


def blocks(plan: Plan, cache: Cache, figures: Path) -> list[str]:
    findings = Findings()
    aoil_claims.judge(plan, cache, findings)
    sections = [
        *aoil.blocks(plan, cache, findings, figures),
        *ilstm.blocks(plan, cache, findings, figures),
    ]
    names = (*published.AOIL_DATASETS, *published.ILSTM_DATASETS)
    absent = ", ".join(name for name in names if name not in plan.datasets)
    quick = f"**Quick mode**: the first {QUICK_ROWS:,} rows only, which say nothing of the papers."
    return [
        "# Reproducing the papers",
        quick if plan.quick else "",
        prose(
            f"""`make reproduce` writes this page, and [Benchmarks](benchmarks.md) has its options.
            Driftline's learners run with their defaults, not `--preset paper`. A figure with ± is
            a mean and standard deviation over n seeds of the learner, on the same rows; AOIL's
            paper uses ten, and ILSTM's five. Any other figure is one run, which is all that a
            baseline without random numbers needs. Published figures are in [brackets], and ▼ marks
            ours where it is lower. Measured on {machine()}."""
        ),
        f"**Not reproduced**, because the data was not at hand: {absent}." if absent else "",
        *findings.blocks(),
        *sections,
    ]
