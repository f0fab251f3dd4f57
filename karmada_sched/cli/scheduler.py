"""The library's scheduler, as the commands use it."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

from karmada_sched.cli.console import Messages
from karmada_sched.library.scheduler import Scheduler
from karmada_sched.report.background import Background

_SILENCE = logging.NullHandler()


def background_of(scheduler: Scheduler, messages: Messages) -> Background:
    """That of the latest call, with all the warnings so far."""
    return Background(
        warnings=messages.warnings,
        not_sized=list(messages.not_sized),
        bindings=scheduler.bindings(),
    )


@contextlib.contextmanager
def open_scheduler(messages: Messages, **options: Any) -> Iterator[Scheduler]:
    """A scheduler whose warnings and progress go to standard error."""
    # What a member's watches log comes as a warning too, where it matters to the result.
    logging.getLogger("karmada_sched.kube").addHandler(_SILENCE)
    try:
        with Scheduler(
            on_warning=messages.warn,
            on_progress=messages.progress,
            on_not_sized=messages.not_sized.setdefault,
            **options,
        ) as scheduler:
            yield scheduler
    finally:
        messages.clear()
