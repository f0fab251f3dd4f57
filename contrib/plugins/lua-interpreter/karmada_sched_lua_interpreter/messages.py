"""What the plugin and a worker process say to each other, as one line of JSON at a time.

The plugin sends a `Job`. The worker sends a `Report` for each call of the ``kube`` library, and
waits for a `Report` of its outcome. The worker's last report is the outcome of the job.
"""

import enum
import json
from collections.abc import Mapping
from typing import IO, Any, NamedTuple


class Job(NamedTuple):
    """One call of one script."""

    source: str
    function: str
    manifest: Mapping[str, Any]
    result_count: int
    """How many of the function's results are wanted."""
    seconds: float
    memory_bytes: int


class Event(enum.StrEnum):
    """What a report tells, and so what its content is."""

    KUBE_CALLED = enum.auto()
    """The function's name, and a list of its arguments."""
    RETURNED = enum.auto()
    """What was returned."""
    FAILED = enum.auto()
    """The text of a `ScriptError`."""
    STOPPED = enum.auto()
    """The text of a `ScriptStoppedError`."""


class Report(NamedTuple):
    """News of a job, or of a call of the ``kube`` library."""

    event: Event
    content: Any


def send(stream: IO[bytes], message: Job | Report) -> None:
    """Write one message."""
    stream.write(json.dumps(message, default=str).encode() + b"\n")
    stream.flush()


def receive_job(stream: IO[bytes]) -> Job:
    """Wait for a job. Raises `EOFError` if the other side has ended."""
    return Job(*_receive(stream))


def receive_report(stream: IO[bytes]) -> Report:
    """Wait for a report. Raises `EOFError` if the other side has ended."""
    event, content = _receive(stream)
    return Report(Event(event), content)


def _receive(stream: IO[bytes]) -> Any:
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return json.loads(line)
