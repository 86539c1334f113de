"""The kernel cache, on a package that has one small kernel and a copy of kernels.py."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from driftline import kernels
from driftline.learners.committee.matmul import matmul

MODULE = """
from small.constants import FACTOR
from small.kernels import kernel, load_kernels

@kernel
def times(x: int) -> int:
    return x * FACTOR
"""
SCRIPT = """
import pathlib
from small.loops import load_kernels, times

before = {file: file.stat().st_ino for file in pathlib.Path().glob("cache/*/*")}
load_kernels("cache")
after = {file: file.stat().st_ino for file in pathlib.Path().glob("cache/*/*")}
print(times(7), int(before == after and bool(times.stats.cache_hits)))
"""


@pytest.fixture
def run(tmp_path):
    """Gives the kernel's result, whether it was in the cache, and the messages."""
    (package := tmp_path / "small").mkdir()
    shutil.copy(kernels.__file__, package)
    (package / "constants.py").write_text("FACTOR = 2")
    (package / "loops.py").write_text(MODULE)

    def run(more=""):
        command = [sys.executable, "-B", "-c", SCRIPT + more]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return *map(int, done.stdout.split()), done.stderr

    return run


def test_a_kernel_is_compiled_once_for_each_version_of_the_whole_package(run, tmp_path):
    *first, said = run()
    assert first == [14, False] and "Compiling" in said
    assert run() == (14, True, "")
    (tmp_path / "small/constants.py").write_text("FACTOR = 3")
    assert run()[:2] == (21, False)


def test_the_compiler_runs_in_another_process(run):
    assert run("print(len(times.stats.cache_misses))")[2] == 0


def test_a_damaged_kernel_is_compiled_again(run, tmp_path):
    run()
    (file,) = tmp_path.glob("cache/*/*")
    file.write_bytes(file.read_bytes()[:-9])
    *outcome, said = run()
    assert outcome == [14, False] and "damaged" in said
    assert run() == (14, True, "")


def test_only_its_user_can_write_to_the_cache_and_one_that_others_can_is_not_used(run, tmp_path):
    umask = os.umask(0)
    try:
        run()
    finally:
        os.umask(umask)
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.glob("cache/**/*"))
    (folder,) = tmp_path.glob("cache/*")
    folder.chmod(0o770)
    *outcome, said = run()
    assert outcome == [14, False] and "other users can write" in said


def test_it_runs_where_no_cache_can_be_made(run, tmp_path):
    (tmp_path / "cache").touch()
    *outcome, said = run()
    assert outcome == [14, False] and "Set compile_cache" in said


def test_a_new_version_clears_out_the_least_used_ones_and_nothing_else(run, tmp_path):
    old = [tmp_path / f"cache/kernels-{n:024x}" for n in range(kernels.KEPT_FOLDERS)]
    for age, folder in enumerate([*old, other := tmp_path / "cache/kernels-mine"]):
        folder.mkdir(parents=True)
        os.utime(folder, (1_000 - age, 1_000 - age))
    run()
    assert [folder for folder in [*old, other] if not folder.exists()] == old[-1:]


def test_a_kernel_refuses_other_types_than_its_own():
    with pytest.raises(TypeError, match="No matching definition"):
        matmul(np.ones((2, 2)), np.ones((2, 2)))
