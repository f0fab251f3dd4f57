"""What the benchmarks share: timing, and a table of figures against their targets."""

import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path


def median_ms(
    action: Callable[[int], object],
    calls: int,
    clock: Callable[[], float] = time.perf_counter,
    seconds: float = 10,
) -> float:
    """The median time of ``action(i)``, over `calls` values of i or `seconds`, after a warm-up."""
    action(0)
    times, stop = [], time.monotonic() + seconds
    for number in range(1, calls + 1):
        started = clock()
        action(number)
        times.append((clock() - started) * 1000)
        if time.monotonic() > stop:
            break
    return statistics.median(times)


def report(name: str, value: float, unit: str, target: float | None = None, note: str = "") -> None:
    """Print one figure. `target` is a ceiling."""
    verdict = "" if target is None else f"{'meets' if value <= target else 'MISSES'} {target:g}"
    print(f"{name:46}{value:10.3f} {unit:4}{verdict:14}{note}".rstrip(), flush=True)


def percentile(values: list[float], share: float) -> float:
    """The value that `share` of them do not exceed."""
    return sorted(values)[min(int(len(values) * share), len(values) - 1)]


def process_status(pid: int, name: str) -> int:
    """A number of a process's status, such as ``Threads``. Sizes are in KiB."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{name}:")[2].split()[0])


def peak_mib(pid: int) -> float:
    """The most resident memory that a process has had."""
    return process_status(pid, "VmHWM") / 1024


def cpu_seconds(pid: int) -> float:
    """The processor time that a process has used."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
