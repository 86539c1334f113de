"""Makes the PyTorch learner that the settings name."""

from driftline.learners.device import choose_device
from driftline.learners.interface import Learner, Setup
from driftline.learners.registry import find_learner, options_of
from driftline.settings.model import ModelSettings


def build_learner(settings: ModelSettings) -> Learner:
    options, regression = options_of(settings), settings.task == "regression"
    setup = Setup(regression, settings.window, settings.seed, choose_device(settings.device))
    return find_learner(settings.model)(options, setup)
