"""Times `plan --each-cluster` on 30 members and 2,000 bindings.

python -m contrib.benchmarks.plan DUMP

Every member is a copy of DUMP. A third of the bindings are sets on one cluster. The others have
from 1 to 10 replicas: half of them have each on a cluster of its own, and half are aggregated. No
status shows any as running.
"""

import argparse
import random
import time
from pathlib import Path

from contrib.benchmarks.harness import report
from karmada_sched import Scheduler
from karmada_sched.testing import binding, placement

MEMBERS, BINDINGS = 30, 2000


def bindings(names: list[str]) -> list[dict[str, object]]:
    rng, made = random.Random(1), []
    for number in range(BINDINGS):
        name, count, cpu = f"app-{number}", rng.randint(1, 10), f"{100 + number}m"
        if number % 3 == 0:
            rules = placement("aggregated", spread={"cluster": (1, 1)})
            parts = {"head": (1, {"cpu": 1}), "worker": (count, {"cpu": cpu})}
            held = {rng.choice(names): {"head": 1, "worker": count}}
            made.append(binding(name, rules, components=parts, held=held))
        elif number % 3 == 1:
            shares = dict.fromkeys(rng.sample(names, count), 1)
            made.append(binding(name, replicas=count, cpu=cpu, held=shares))
        else:
            rules, shares = placement("aggregated"), {rng.choice(names): count}
            made.append(binding(name, rules, replicas=count, cpu=cpu, held=shares))
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    names = [f"member{n}" for n in range(MEMBERS)]
    present, started = bindings(names), time.perf_counter()
    with Scheduler(members=dict.fromkeys(names, parser.parse_args().dump)) as scheduler:
        read = time.perf_counter() - started
        plan = scheduler.plan(present, each_cluster=True)
    note = f"{read:.0f} s to read the members; {sum(plan.survives.values())} losses are survived"
    report("plan --each-cluster", time.perf_counter() - started, "s", 60, note)


if __name__ == "__main__":
    main()
