"""Holds our results against a paper's figures and claims."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean

from benchmarks.markdown import figure, table, title

ABSENT = "not reproduced"


@dataclass
class Findings:
    shortfalls: list[list[str]] = field(default_factory=list)
    claims: list[list[str]] = field(default_factory=list)
    compared: int = 0
    uncompared: int = 0

    def against(
        self, source: str, learner: str, dataset: str, paper: float, ours: list[float] | None
    ) -> str:
        """Record an accuracy, and return its cell. `ours` is None without the dataset."""
        if not ours:
            self.uncompared += 1
            return f"{ABSENT if ours is None else figure(ours)} [{paper:.2f}]"
        self.compared += 1
        if (gap := round(100 * fmean(ours), 2) - paper) >= 0:
            return f"{figure(ours)} [{paper:.2f}]"
        self.shortfalls.append(
            [source, title(learner), dataset, f"{paper:.2f}", figure(ours), f"{gap:.2f}"]
        )
        return f"**{figure(ours)} ▼** [{paper:.2f}]"

    def claim(self, text: str, trials: Iterable[tuple[str, bool, str]]) -> None:
        """A trial is a dataset, whether the claim held on it, and the figures that decide that."""
        trials = list(trials)
        held = ", ".join(name for name, holds, _ in trials if holds)
        failed = "; ".join(f"{name}: {evidence}" for name, holds, evidence in trials if not holds)
        verdict = "**did not hold**" if failed else "held" if held else "not run"
        self.claims.append([text, verdict, held, failed])

    def blocks(self) -> list[str]:
        short = ["table", "learner", "dataset", "published", "ours", "gap"]
        return [
            "## Figures that fall short",
            f"{len(self.shortfalls)} of the {self.compared} published accuracies compared here. "
            f"Another {self.uncompared} were not run, or not on the whole stream.",
            table(short, self.shortfalls) if self.shortfalls else "",
            "## The papers' claims",
            "Judged by our own runs of every learner, baselines included, and by their means over\n"
            "seeds, however small the difference.",
            table(["claim", "verdict", "held on", "did not hold on"], self.claims),
        ]


def beats(name: str, own: float, rivals: dict[str, float]) -> tuple[str, bool, str]:
    """The trial of a claim that a learner's score is above all of its rivals'."""
    best = max(rivals, key=rivals.__getitem__)
    evidence = f"{100 * own:.2f} against {100 * rivals[best]:.2f} for {title(best)}"
    return name, own > rivals[best], evidence
