"""The one way into a plugin's code, so that every fault of it is laid at that plugin's door."""

from __future__ import annotations

import logging
import threading
import time
import traceback
from collections.abc import Callable
from typing import TypeVar

import msgspec

from karmada_sched.errors import DeadlineExceededError, InputError, PluginError, describe

TRACEBACKS = logging.getLogger("karmada_sched.faults")
"""At the level DEBUG it has the traceback of each fault."""
_Result = TypeVar("_Result")


class Call(msgspec.Struct, frozen=True, gc=False):
    """A call of a plugin that has not returned yet."""

    plugin: str
    hook: str
    started: float
    """On the clock of `time.monotonic`."""


class CallStack:
    """The plugin calls that one thread is in, outermost first. Other threads may look."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.abandoned = False
        """Whether its caller has stopped waiting, so that no more plugins are to be called."""


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.stack = CallStack()


this_thread = _ThisThread()


def call_plugin(
    plugin: str, hook: str, code: Callable[[], _Result], source: object = None
) -> _Result:
    """Run a plugin's code.

    :param source: The plugin's function or class that `code` calls, to say where a fault lies.
    :raises PluginError: Whatever it raises, be it `SystemExit` or `asyncio.CancelledError`.
    """
    stack = this_thread.stack
    if stack.abandoned:
        raise PluginError(plugin, hook, "was not called, since nobody waits for its answer")
    stack.calls.append(Call(plugin, hook, time.monotonic()))
    try:
        return code()
    except PluginError:
        raise  # from a plugin that this one called, which is the one to name
    except BaseException as error:
        is_main = threading.current_thread() is threading.main_thread()
        if isinstance(error, KeyboardInterrupt) and is_main:
            raise  # the user pressed Ctrl-C
        problem = describe(error)
        # Bad input and a deadline that has passed are no bugs, and their texts are for users.
        if not isinstance(error, InputError | DeadlineExceededError):
            problem += _place_of(error, source)
            TRACEBACKS.debug("plugin %s failed in %s", plugin, hook, exc_info=error)
        raise PluginError(plugin, hook, problem) from error
    finally:
        stack.calls.pop()


def _place_of(error: BaseException, source: object) -> str:
    """The innermost line in the package of `source`. A bad answer has only its function's."""
    package = _package(getattr(source, "__module__", None))
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _package(frame.f_globals.get("__name__")) == package
        and not frame.f_code.co_filename.startswith("<attrs ")
    ]
    if not places and (code := getattr(source, "__code__", None)):
        places = [(code.co_filename, code.co_firstlineno)]
    if not places or package in ("", "karmada_sched"):
        return ""
    file, line = places[-1]
    return f" ({file}, line {line})"


def _package(module: object) -> str:
    return str(module or "").partition(".")[0]
