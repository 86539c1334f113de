import subprocess
import sys

import pytest
import torch

import driftline
from driftline.conformance import checks
from driftline.learners.registry import LEARNERS
from driftline.settings.model import ModelSettings
from tests.learners.linear import Linear


@pytest.mark.parametrize("check", checks.CHECKS)
@pytest.mark.parametrize("model", LEARNERS)
def test_every_registered_learner_conforms(model, check):
    check(ModelSettings(model=model, device="cpu"))


def test_a_users_own_learner_conforms():
    driftline.check_learner("tests.learners.linear:Linear")


class Unnormalised(Linear):
    def predict(self, state, batch):
        return super().predict(state, batch) * 1.1


class Restless(Linear):
    def predict(self, state, batch):
        state["bias"] += 0.001
        return super().predict(state, batch)


class LooksAhead(Linear):
    def predict(self, state, batch):
        values = batch.values - batch.values.nanmean(1, keepdim=True)
        return super().predict(state, batch._replace(values=values))


class HidesState(Linear):
    windows = 0

    def learn(self, state, batch):
        self.windows += 1
        super().learn(state, batch)
        state["weights"] *= 1 - 0.1 / self.windows


class Frozen(Linear):
    def learn(self, state, batch):
        pass


class Hoards(Linear):
    def learn(self, state, batch):
        state["labels"] = torch.cat([state.get("labels", batch.labels), batch.labels], 1)


class Diverges(Linear):
    def learn(self, state, batch):
        state["bias"] += 1e38  # Too much on the fourth window.


class Leaks(Linear):
    def learn(self, state, batch):
        super().learn(state, batch)
        state["weights"] += state["weights"].mean(0)


@pytest.mark.parametrize(
    ("learner", "check"),
    [
        (Unnormalised, checks.gives_valid_probabilities),
        (Unnormalised, checks.takes_any_window),
        (Diverges, checks.gives_valid_probabilities),
        (Restless, checks.predicting_changes_nothing),
        (LooksAhead, checks.is_the_same_however_rows_are_split),
        (HidesState, checks.continues_from_any_snapshot),
        (Frozen, checks.learns_a_new_column_and_class),
        (Frozen, checks.learns_and_recovers_from_a_drift),
        (Frozen, checks.learns_a_number),
        (Hoards, checks.keeps_its_state_bounded),
        (Hoards, checks.never_reads_a_value_back),
        (Leaks, checks.keeps_stacked_streams_apart),
    ],
)
def test_each_check_catches_a_faulty_learner(learner, check):
    with pytest.raises(AssertionError):
        check(ModelSettings(model=f"{__name__}:{learner.__name__}", device="cpu"))


def test_a_faulty_learner_fails_when_python_drops_assert_statements():
    code = f"import driftline; driftline.check_learner('{__name__}:Unnormalised')"
    done = subprocess.run([sys.executable, "-O", "-c", code], capture_output=True, text=True)
    assert "AssertionError: invalid" in done.stderr
