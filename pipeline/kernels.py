"""Kernels: loops that Numba compiles, each for the one signature that its annotations give.

Mark a function with `@kernel`, below the kernels that it calls, and call `load_kernels` before
using it. A kernel does not check its indices, so its caller must. Its arithmetic is never
reordered, so a result does not depend on which iterations were vectorised.
"""

import hashlib
import logging
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, Popen
from threading import Lock
from typing import Annotated, Any, cast, get_args, get_origin

import numba
import numpy as np
from numba.core import caching, compiler, registry, runtime, serialize
from platformdirs import user_cache_path

log = logging.getLogger(__name__)


Single = Annotated[Any, numba.float32]
"""A float32. Inside a kernel, arithmetic with a plain Python number would make it a float64."""
Vector = Annotated[np.ndarray, numba.float32[::1]]
Matrix = Annotated[np.ndarray, numba.float32[:, ::1]]
Matrices = Annotated[np.ndarray, numba.float32[:, :, ::1]]
MatrixBatches = Annotated[np.ndarray, numba.float32[:, :, :, ::1]]
Strided = Annotated[np.ndarray, numba.float32[:, :]]
"""A matrix that need not be contiguous, such as a transposed one."""
Doubles = Annotated[np.ndarray, numba.float64[::1]]
DoubleMatrix = Annotated[np.ndarray, numba.float64[:, ::1]]
DoubleMatrices = Annotated[np.ndarray, numba.float64[:, :, ::1]]
DoubleGrid = Annotated[np.ndarray, numba.float64[:, :, :, ::1]]
Flags = Annotated[np.ndarray, numba.boolean[:, ::1]]
Marks = Annotated[np.ndarray, numba.boolean[::1]]
Indices = Annotated[np.ndarray, numba.int64[::1]]
IndexMatrix = Annotated[np.ndarray, numba.int64[:, ::1]]
Bytes = Annotated[np.ndarray, numba.types.Array(numba.uint8, 1, "C", readonly=True)]
Buffer = Annotated[np.ndarray, numba.uint8[::1]]
SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}

OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
"""Division by zero gives infinity or NaN, and no time goes on an entry point for C."""

KEPT_FOLDERS = 8
"""The cache keeps the kernels of this many versions of the source, or kinds of processor."""

_unloaded: list[Any] = []
_root = user_cache_path("driftline") / "compiled"
_lock = Lock()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    return _register(function)


def checked_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """For a kernel that handles users' bytes or a loaded state: a wrong index raises IndexError."""
    return _register(function, boundscheck=True)


def _register[Function: Callable[..., Any]](
    function: Function, boundscheck: bool | None = None
) -> Function:
    dispatcher = numba.njit(function, boundscheck=boundscheck, **OPTIONS)
    _unloaded.append(dispatcher)
    return cast(Function, dispatcher)


def load_kernels(cache_folder: str | None = None) -> None:
    """Make every imported kernel ready to call, from the cache or else by compiling it.

    `cache_folder` is the setting `compile_cache`. Without it, the last one given holds.
    """
    global _root
    with _lock:
        if cache_folder:
            _root = Path(cache_folder)
        if not _unloaded:
            return
        folder = _private_folder(_root)
        if not all(_CachedKernel(folder, each.py_func).exists() for each in _unloaded):
            log.warning("Compiling Driftline's kernels for this machine, in about a minute.")
            if folder and os.access(folder, os.W_OK):
                _compile_in_children(folder)
        _load(folder)


def _load(folder: Path | None) -> None:
    """What the folder lacks is compiled, and put there."""
    while _unloaded:
        dispatcher = _unloaded[0]
        dispatcher._cache = _CachedKernel(folder, dispatcher.py_func)
        dispatcher.compile(_signature(dispatcher.py_func))
        dispatcher.disable_compile()  # Other types are then an error, and not a long pause.
        del _unloaded[0]


def _compile_in_children(folder: Path) -> None:
    """The compiler never gives its 100 MB back. If a child fails, `_load` meets the reason.

    The learners' kernels take about as long as all the rest, so the two compile side by side.
    """
    modules = list(dict.fromkeys(dispatcher.py_func.__module__ for dispatcher in _unloaded))
    learners = [name for name in modules if ".learners." in name]
    with suppress(OSError), ExitStack() as children:
        for share in filter(None, [learners, [name for name in modules if name not in learners]]):
            code = f"""import pathlib, sys
sys.path[:] = {list(map(str, sys.path))!r}
import {__name__} as kernels, {", ".join(share)}
if kernels._fingerprint() == {_fingerprint()!r}:  # The source may have changed since we read it.
    kernels._load(pathlib.Path({str(folder)!r}))"""
            command = [sys.executable, "-P", "-c", code]
            children.enter_context(Popen(command, stdout=DEVNULL, stderr=DEVNULL))


def _signature(function: Callable[..., Any]) -> tuple[Any, ...]:
    hints = function.__annotations__
    return tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")


def _numba_type(hint: Any) -> Any:
    if get_origin(hint) is tuple:
        return numba.types.Tuple([_numba_type(part) for part in get_args(hint)])
    return SCALARS.get(hint) or hint.__metadata__[0]


class _CachedKernel(caching.NullCache):
    """One kernel's file. It stands in for Numba's own cache, which notices a change only in the
    kernel's own module, cannot be read-only, and imports all of the compiler just to load."""

    def __init__(self, folder: Path | None, function: Callable[..., Any]) -> None:
        self._file = folder and folder / f"{function.__module__}.{function.__name__}"

    def exists(self) -> bool:
        return self._file is not None and self._file.exists()

    def load_overload(self, signature: Any, context: Any) -> Any:
        if not (self._file and self.exists()):
            return None
        content = self._file.read_bytes()
        if hashlib.sha256(content[32:]).digest() != content[:32]:
            log.warning("%s is damaged, so it is compiled again.", self._file)
            return None
        runtime.rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(content[32:]))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._file is None:
            return
        content = serialize.dumps(compiled._reduce())
        try:
            with tempfile.NamedTemporaryFile(dir=self._file.parent, delete=False) as draft:
                draft.write(hashlib.sha256(content).digest() + content)
            Path(draft.name).replace(self._file)  # Other processes see all of it or nothing.
        except OSError as error:
            log.warning("Cannot keep a compiled kernel in %s: %s.", self._file.parent, error)


def _private_folder(root: Path) -> Path | None:
    """The folder for this source and machine. It holds code, so nobody else may write to it."""
    folder = root / f"kernels-{_fingerprint()}"
    try:
        is_new = not folder.is_dir()
        root.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        status = folder.lstat()  # A link counts as writable by all.
        if status.st_uid not in (0, os.geteuid()) or status.st_mode & 0o022:
            raise PermissionError("other users can write to it")
        if not os.access(folder, os.R_OK | os.X_OK):
            raise PermissionError("it is another user's")
    except OSError as error:
        log.warning(
            "Kernels are compiled at every start, since %s cannot hold them: %s. "
            "Set compile_cache to a folder of your own.",
            *(folder, error.strerror or error),
        )
        return None
    with suppress(OSError):  # The cache may be read-only.
        folder.touch()
        if is_new:
            _remove_least_used(root)
    return folder


def _remove_least_used(root: Path) -> None:
    folders = sorted(root.glob("kernels-" + "[0-9a-f]" * 24), key=lambda f: f.stat().st_mtime)
    for folder in folders[:-KEPT_FOLDERS]:
        shutil.rmtree(folder, ignore_errors=True)


@cache
def _fingerprint() -> str:
    """All that compiled code depends on. A kernel can use a constant from any of our modules."""
    target = registry.cpu_target.target_context.codegen().magic_tuple()
    versions = sys.implementation.cache_tag, numba.__version__, np.__version__
    checks_bounds = vars(numba.config)["BOUNDSCHECK"]  # Set by NUMBA_BOUNDSCHECK=1.
    digest = hashlib.sha256(repr((target, versions, checks_bounds)).encode())
    for file in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:24]
