"""Times `simulate` and `plan` on long queues, through idle time and on Alibaba's trace.

python -m contrib.benchmarks.simulate [--beside CHECKOUT] [--trace FOLDER] [ROW]...

A row is the ratio of two runs' CPU times, each in a process of its own and without start-up. For a
queue that ratio is divided by that of the lengths, so that 1 is linear. With --beside, another
checkout makes each run too, and its starts, placements and evictions are compared with ours.
A run is given up after a minute of CPU time.
"""

import argparse
import json
import math
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from contrib.benchmarks.harness import report
from contrib.benchmarks.replay_trace import Trace
from karmada_sched import Scheduler
from karmada_sched.testing import binding, node, placement, pod

GPU, DAY = "nvidia.com/gpu", 24 * 3600
ONE_CLUSTER = placement("aggregated", spread={"cluster": (1, 1)})
GUARD, PREEMPTION = "*,StarvationGuard", "*,Preemption"
MOST_SECONDS = 60
HERE = Path(__file__).parents[2]
Objects = list[dict[str, Any]]


class Case(NamedTuple):
    objects: Objects
    members: dict[str, Objects]
    plugins: str = "*"
    is_plan: bool = False


def members(count: int = 2, nodes: int = 2) -> dict[str, Objects]:
    each = [node(f"n{n}", cpu=64, resources={GPU: 8}) for n in range(nodes)]
    return {f"m{n}": [*each, pod("n0")] for n in range(count)}


def gang(name: str, pods: int, gpus: int, cpu: str = "1", **options: Any) -> dict[str, Any]:
    parts = {"worker": (pods, {GPU: gpus, "cpu": cpu})}
    return binding(name, ONE_CLUSTER, components=parts, **options)


def queue(length: int, plugins: str = "*", priorities: int = 1, *, alike: bool = True) -> Case:
    """Gangs of six sizes come within ten minutes, for 32 GPUs. Unless `alike`, their cpu varies."""
    rng = random.Random(1)
    jobs = [
        gang(
            f"job-{n}",
            rng.choice((1, 2)),
            rng.choice((2, 4, 8)),
            "1" if alike else f"{1000 + n}m",
            priority=rng.randrange(priorities),
            arrives_at=600 * n // length,
            runs_for=rng.randint(600, 3600),
        )
        for n in range(length)
    ]
    return Case(jobs, members(), plugins)


def endless_jobs(plugins: str) -> Case:
    """A plan of 60 jobs, of which most must wait. In a plan none ever ends."""
    jobs = [gang(f"job-{n}", 1, (1, 2, 4, 8)[n % 4]) for n in range(60)]
    return Case(jobs, members(), plugins, is_plan=True)


def idle_year(plugins: str) -> Case:
    """The same jobs are simulated, and nothing happens until one more comes a year later."""
    last = gang("last", 1, 1, arrives_at=365 * DAY)
    return Case([*endless_jobs(plugins).objects, last], members(), plugins)


def trace(folder: Path) -> Case:
    found = Trace(folder)
    return Case(found.objects(), found.members)


class Row(NamedTuple):
    """`build` is given each of the two `arguments`."""

    build: Callable[[Any], Case]
    arguments: tuple[int, int] | tuple[str, str]
    target: float = 1.5


ROWS = {
    "waiting": Row(queue, (100, 1000)),
    "waiting-unlike": Row(partial(queue, alike=False), (100, 1000)),
    "priorities": Row(partial(queue, priorities=3), (100, 1000)),
    "preemption": Row(partial(queue, plugins=PREEMPTION, priorities=3), (40, 400)),
    "guarded-plan": Row(endless_jobs, ("*", GUARD)),
    "idle-year": Row(idle_year, ("*", GUARD)),
}


def play(case: Case) -> tuple[float, int]:
    """The CPU seconds, and a checksum of the answer."""
    options = {"enable": case.plugins, "timeout": 600, "on_warning": lambda _: None}
    with Scheduler(members=case.members, **options) as scheduler:
        started = time.process_time()
        if case.is_plan:
            plan = scheduler.plan(case.objects)
            answer = [(each.binding, each.after) for each in (*plan.changes, *plan.waiting)]
        else:
            answer = [
                (each.started, each.finished, each.placements, [at for at, _ in each.evictions])
                for each in scheduler.simulate(case.objects).workloads
            ]
    return time.process_time() - started, zlib.crc32(repr(answer).encode())


def play_in(checkout: Path, row: str, argument: object) -> tuple[float, int]:
    """`play`, in a process that imports the product from a checkout."""
    paths = os.pathsep.join(map(str, (checkout, checkout / "plugins")))
    command = [sys.executable, __file__, row, "--only", json.dumps(argument)]
    environment = os.environ | {"PYTHONPATH": paths}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=False)
    if done.returncode == -signal.SIGPROF:
        return math.inf, 0
    done.check_returncode()
    seconds, checksum = json.loads(done.stdout.splitlines()[-1])
    return seconds, checksum


def measure(row: str, argument: object, beside: Path | None) -> float:
    """Report one run. Gives our seconds."""
    seconds, checksum = play_in(HERE, row, argument)
    note = ""
    if beside:
        theirs, their_checksum = play_in(beside, row, argument)
        answer = "the same answer" if checksum == their_checksum else "ANOTHER ANSWER"
        note = f"beside {theirs:.2f} s, with {answer}" if theirs < math.inf else "the other gave up"
    report(row if row == "trace" else f"{row}: {argument}", seconds, "s", note=note)
    return seconds


def compare_commands(case: Case, beside: Path) -> None:
    """The command also tunes the garbage collector. The two checkouts take turns."""
    # This file also runs on the other checkout's path, which may lack that module.
    from contrib.benchmarks.command import run_command, saved_as_flags

    with tempfile.TemporaryDirectory() as name:
        arguments = ["simulate", *saved_as_flags(case.objects, case.members, Path(name))]
        run = partial(run_command, arguments, Path(name), exit_code=1)  # two gangs never start
        turns = [[run(each).seconds for each in (None, beside)] for _ in range(3)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    note = f"{ours:.1f} s beside {theirs:.1f} s"
    report("trace as a command: ours over theirs", ours / theirs, "", 0.77, note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=[*ROWS, "trace"])
    parser.add_argument("--beside", type=Path, help="a checkout, such as the last release's")
    parser.add_argument("--trace", help="the folder with nodes.csv and pods.csv")
    parser.add_argument("--only", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in options.rows:
        if options.only is not None:
            case = trace(Path(options.only)) if name == "trace" else ROWS[name].build(options.only)
            signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
            print(json.dumps(play(case)))
        elif name != "trace":
            first, second = arguments = ROWS[name].arguments
            one, other = (measure(name, each, options.beside) for each in arguments)
            scale = second / first if isinstance(first, int) and isinstance(second, int) else 1
            report(f"{name}: ratio", other / one / scale, "", ROWS[name].target)
        elif options.trace:
            measure(name, options.trace, options.beside)
            if options.beside:
                compare_commands(trace(Path(options.trace)), options.beside.resolve())


if __name__ == "__main__":
    main()
