"""Makes the PyTorch learner that the settings name."""

from pipeline.learners.device import choose_device
from pipeline.learners.interface import Learner, Setup
from pipeline.learners.registry import find_learner, options_of
from pipeline.settings.model import ModelSettings


def build_learner(settings: ModelSettings) -> Learner:
    options, regression = options_of(settings), settings.task == "regression"
    setup = Setup(regression, settings.window, settings.seed, choose_device(settings.device))
    return find_learner(settings.model)(options, setup)
