"""The learner that the settings ask for, and the way that its steps are run."""

from collections.abc import Callable, Sequence

from driftline.kernels import load_kernels
from driftline.learners.estimator import Estimator
from driftline.learners.registry import build_estimator, uses_pytorch
from driftline.settings.model import ModelSettings


class Steps:
    """One learner for all of a process's streams. Only a PyTorch learner has a `runner`."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings, self.runner, self.lanes = settings, None, 1
        self.learner: Estimator
        if uses_pytorch(settings.model):
            # Imported here, since PyTorch takes time and memory that the committee can spare.
            from driftline.execution.adapter import TorchAdapter
            from driftline.execution.runner import Runner

            self.runner = Runner(settings)
            self.learner, self.lanes = TorchAdapter(self.runner), self.runner.lanes
        else:
            self.learner = build_estimator(settings)
        load_kernels(settings.compile_cache)

    def together[T](self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        """Run jobs on different streams, in turns if there are lanes, so that they share steps."""
        return self.runner.together(jobs) if self.runner else [job() for job in jobs]

    def await_compiler(self, interrupted: Callable[[], bool] = lambda: False) -> None:
        if self.runner:
            self.runner.await_compiler(interrupted)

    def is_device_full(self) -> bool:
        return self.runner is not None and self.runner.is_device_full()
