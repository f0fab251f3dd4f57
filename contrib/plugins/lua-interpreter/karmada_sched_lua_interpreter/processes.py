"""Runs scripts in worker processes, which are kept for the next script.

Lua cannot be interrupted inside one of its C functions, and a single pattern match can take years
or overflow the C stack. Only a process of its own can be ended at any moment without harm.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any

from .errors import ScriptError, ScriptStoppedError
from .messages import Event, Job, Report, receive_report, send

CallKube = Callable[[str, list[Any]], object]
"""Takes a function's name and arguments. A `ScriptError` that it raises is raised in the script."""


class Workers:
    """Starts a worker only when none is idle. Safe across threads."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()

    def run(self, job: Job, call_kube: CallKube) -> list[Any]:
        """The function's results.

        :raises ScriptError: If the script fails.
        :raises ScriptStoppedError: If it passes a limit.
        """
        worker = self._take_idle() or _Worker()
        try:
            outcome = worker.run(job, call_kube)
        except BaseException:
            worker.end()  # it may be in the middle of the job
            raise
        with self._lock:
            self._idle.append(worker)
        if outcome.event is Event.FAILED:
            raise ScriptError(outcome.content)
        if outcome.event is Event.STOPPED:
            raise ScriptStoppedError(outcome.content)
        return list(outcome.content)

    def close(self) -> None:
        """End the idle workers."""
        while worker := self._take_idle():
            worker.end()

    def _take_idle(self) -> "_Worker | None":
        with self._lock:
            while self._idle:
                worker = self._idle.pop()
                if worker.is_alive():
                    return worker
                worker.end()
        return None


class _Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            # -P keeps the working folder, which may hold anybody's files, off the import path.
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        assert self._process.stdin
        assert self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job, call_kube: CallKube) -> Report:
        try:
            send(self._input, job)
            while (report := receive_report(self._output)).event is Event.KUBE_CALLED:
                send(self._input, _outcome_of(call_kube, *report.content))
        except (EOFError, BrokenPipeError):
            raise ScriptStoppedError(_why_it_ended(self._process.wait(), job)) from None
        return report

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        self._output.close()
        with contextlib.suppress(BrokenPipeError):
            self._input.close()


def _outcome_of(call_kube: CallKube, name: str, arguments: list[Any]) -> Report:
    try:
        return Report(Event.RETURNED, call_kube(name, arguments))
    except ScriptError as error:
        return Report(Event.FAILED, str(error))


def _why_it_ended(exit_code: int, job: Job) -> str:
    if exit_code == -signal.SIGALRM:
        return f"the script ran past its time limit of {job.seconds:.3g} s"
    cause = signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
    return f"the process that ran the script ended without an answer ({cause})"
