"""The program of a worker process. It runs jobs until its input is closed."""

import contextlib
import gc
import resource
import signal
import sys
from collections.abc import Iterator
from typing import Any

from .errors import ScriptError, ScriptStoppedError
from .messages import Event, Job, Report, receive_job, receive_report, send
from .runtime import run_script

_SHORTEST_TIMER = 1e-6  # a timer of 0 never fires


def main() -> None:
    """Serve the parent process."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a script that crashes Lua leaves no file
    # The parent may have ignored or blocked the signal, and a child inherits both.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly if the parent is gone
    gc.freeze()  # collections then pass over the imported modules, and are quick
    with contextlib.suppress(EOFError):
        while True:
            send(sys.stdout.buffer, _outcome_of(receive_job(sys.stdin.buffer)))
            # A runtime is part of a reference cycle, and Python cannot see how large it is.
            gc.collect()


def _outcome_of(job: Job) -> Report:
    try:
        with _ending_this_process_after(job.seconds):
            return Report(Event.RETURNED, run_script(job, _ask_the_parent))
    except ScriptError as error:
        return Report(Event.FAILED, str(error))
    except ScriptStoppedError as error:
        return Report(Event.STOPPED, str(error))


@contextlib.contextmanager
def _ending_this_process_after(seconds: float) -> Iterator[None]:
    """The kernel does it, so it works whatever Lua is doing, and even if the parent has died."""
    signal.setitimer(signal.ITIMER_REAL, max(seconds, _SHORTEST_TIMER))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _ask_the_parent(name: str, arguments: list[Any]) -> object:
    send(sys.stdout.buffer, Report(Event.KUBE_CALLED, [name, arguments]))
    outcome = receive_report(sys.stdin.buffer)
    if outcome.event is Event.FAILED:
        raise ScriptError(outcome.content)
    return outcome.content


if __name__ == "__main__":
    main()
