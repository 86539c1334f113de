"""Decides which windows the committee may skim: most, for as long as it does as well as usual."""

import torch

from pipeline.learners.committee_memory import blend
from pipeline.learners.interface import Batch, Learner, State

MOST_SKIMMED = 900
"""The most labels between two windows that are learned in full."""
YOUTH = 200
"""None of a stream's first labels are skimmed: this many for each of its classes."""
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

    def note(self, state: State, batch: Batch, skimmed: bool) -> None:
        """Call once the members have been judged, and the rows remembered."""
        labels, age = batch.labels.shape[1], state["seen"] - YOUTH * (batch.padding == 0).sum(2)
        count = state["skimmed"].add_(labels) if skimmed else state["skimmed"].zero_()
        loss, usual = state["losses"].amin(1, keepdim=True), state["usual_loss"]
        unusual = (loss > usual * RISE + LEAST_RISE) & (age > 0)
        due = (count + self.window > MOST_SKIMMED) | (age < 0)
        state["may_skim"].copy_(~(unusual | due))
        blend(usual, loss, labels / age.clamp(labels, max(labels, USUAL_LABELS)))
