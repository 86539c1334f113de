"""The speed benchmarks must keep running. No test looks at a speed."""

import pytest

from benchmarks import gpu
from benchmarks.speed import offline, online
from benchmarks.speed.contenders import Driftline, Intake
from benchmarks.speed.workloads import Workload, generated
from driftline.settings.model import ModelSettings

LINEAR = {"model": "tests.learners.linear:Linear"}


@pytest.mark.parametrize(("contender", "delay"), [(Driftline, 100), (Intake, 0)])
def test_a_trial_scores_the_predictions_that_it_times(bootstrap, tmp_path, contender, delay):
    workload = Workload(generated(tmp_path, 1_500, 3), delay=delay, settings=LINEAR)
    with online.Trial(contender(bootstrap, tmp_path, workload)) as trial:
        assert 65 < float(trial.backlog().quality.removesuffix("%")) < 90


def test_contenders_take_turns_and_each_gets_its_median():
    rates = iter([1, 10, 5, 30, 2, 20, 4, 50, 3, 40])
    speeds = offline.in_turns([lambda: offline.Speed(next(rates), "")] * 2, seconds=3_600)
    assert [speed.rate for speed in speeds] == [3, 30]


def test_the_gpu_benchmark_runs_on_a_cpus_stacks(monkeypatch):
    monkeypatch.setattr(gpu, "SECONDS", 0)
    settings = ModelSettings(device="cpu", lanes=2, **LINEAR)
    assert gpu.through_the_core(settings, 2) and gpu.steps_alone(settings, 2)
