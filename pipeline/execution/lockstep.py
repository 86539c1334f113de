"""Runs streams' work side by side, so that the steps which they reach can share a stack.

Threads serve as coroutines here: only one ever runs, and in a fixed order. So the code that they
run needs no locks, and stays as plain as for one stream.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from threading import Lock, Thread
from typing import Any

from driftline.execution.calls import Call, Size

WAITING_STACKS = 4
"""No further job starts while this many stacks' worth are waiting, since each holds memory."""


class _Task:
    def __init__(self, job: Callable[[], Any], parent: "_Task | None") -> None:
        self.job, self.parent, self.children = job, parent, 0
        self.result: Any = None
        self.turn = Lock()
        self.turn.acquire()


class Lockstep:
    def __init__(self, lanes: int, run: Callable[[list[Call]], list[Any]]) -> None:
        """`run` takes calls of one size, and gives each one's result or exception."""
        self._lanes, self._run = lanes, run
        self._new, self._ready = deque[_Task](), deque[_Task]()
        self._waiting: dict[Size, list[tuple[_Task, Call]]] = defaultdict(list)
        self._running: _Task | None = None
        self._paused = Lock()
        self._paused.acquire()

    def call(self, call: Call) -> Any:
        if (task := self._running) is None:
            return _outcome(self._run([call])[0])
        self._waiting[call.size].append((task, call))
        self._pause(task)
        return _outcome(task.result)

    def together(self, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
        """The jobs' results. They start in order, may call this too, and all end before a raise."""
        parent = self._running
        tasks = [_Task(job, parent) for job in jobs]
        self._new.extendleft(reversed(tasks))
        if parent is None:
            self._schedule()
        elif tasks:
            parent.children = len(tasks)
            self._pause(parent)
        return [_outcome(task.result) for task in tasks]

    def _schedule(self) -> None:
        while self._new or self._ready or self._waiting:
            counts = [len(waiting) for waiting in self._waiting.values()]
            room = max(counts, default=0) < self._lanes
            if self._ready:
                self._resume(self._ready.popleft())
            elif self._new and room and sum(counts) < WAITING_STACKS * self._lanes:
                task = self._new.popleft()
                Thread(target=self._work, args=[task], daemon=True).start()
                self._resume(task)
            else:
                self._run_fullest_stack()

    def _run_fullest_stack(self) -> None:
        size = max(self._waiting, key=lambda size: len(self._waiting[size]))
        waiting = self._waiting.pop(size)
        if rest := waiting[self._lanes :]:
            self._waiting[size] = rest
        tasks, calls = zip(*waiting[: self._lanes], strict=True)
        for task, result in zip(tasks, self._run(list(calls)), strict=True):
            task.result = result
        self._ready.extend(tasks)

    def _resume(self, task: _Task) -> None:
        self._running = task
        task.turn.release()
        self._paused.acquire()
        self._running = None

    def _pause(self, task: _Task) -> None:
        self._paused.release()
        task.turn.acquire()

    def _work(self, task: _Task) -> None:
        task.turn.acquire()
        try:
            task.result = task.job()
        except BaseException as error:
            task.result = error
        if task.parent:
            task.parent.children -= 1
            if not task.parent.children:
                self._ready.append(task.parent)
        self._paused.release()


def _outcome(result: Any) -> Any:
    if isinstance(result, BaseException):
        raise result
    return result
