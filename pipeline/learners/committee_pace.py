"""Decides which windows the committee may skim: most, for as long as it does as well as usual."""

import torch

from pipeline.learners.committee_memory import blend
from pipeline.learners.interface import Learner, State

MOST_SKIMMED = 500
"""Labels in a row."""
YOUTH = 400
"""None of a stream's first labels are skimmed."""
RISE, LEAST_RISE = 1.15, 0.01
"""The best member's recent loss is unusual above this multiple of its average, plus this much."""
USUAL_LABELS = 1_000


class Pace:
    def __init__(self, learner: Learner) -> None:
        self.window = learner.setup.window

    def init(self) -> State:
        return {
            "usual_loss": torch.zeros(1, 1),
            "skimmed": torch.zeros(1, 1, dtype=torch.long),
            "may_skim": torch.zeros(1, 1, dtype=torch.long),
        }

    def note(self, state: State, labels: int, skimmed: bool) -> None:
        """Call once the members have been judged, and the rows remembered."""
        count = state["skimmed"].add_(labels) if skimmed else state["skimmed"].zero_()
        loss, usual = state["losses"].amin(1, keepdim=True), state["usual_loss"]
        unusual = (loss > usual * RISE + LEAST_RISE) & (state["seen"] > YOUTH)
        due = (count + self.window > MOST_SKIMMED) | (state["seen"] < YOUTH)
        state["may_skim"].copy_(~(unusual | due))
        since_youth = (state["seen"] - YOUTH).clamp_(labels, max(labels, USUAL_LABELS))
        blend(usual, loss, labels / since_youth)
