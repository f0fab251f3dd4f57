"""What the benchmarks share: timing, and a table of figures against their targets."""

import statistics
import time
from collections.abc import Callable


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
