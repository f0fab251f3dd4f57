"""The bound that spares a replay never changes a count."""

import random

from karmada_sched import Scheduler
from karmada_sched.testing import node, pod, volcano_job
from karmada_sched_plugins import packing


def test_counts_are_the_same_with_and_without_it(monkeypatch):
    rng, bound, answers = random.Random(1), packing.fit_wherever_they_go, set()

    def size(most):
        return {"cpu": rng.randint(1, most), "memory": f"{rng.randint(1, most)}Gi"}

    def noted(*arguments):
        answers.add(answer := bound(*arguments))
        return answer

    members = {
        f"m{m}": [*(node(f"n{n}", **size(128)) for n in range(rng.randint(5, 40))), pod("n0")]
        for m in range(5)
    }
    jobs = [
        volcano_job({"a": (1, size(20)), "b": (rng.randint(3, 15), size(8))}, name=f"job-{n}")
        for n in range(12)
    ]
    counts = []
    for replacement in (noted, lambda *_: False):
        monkeypatch.setattr(packing, "fit_wherever_they_go", replacement)
        with Scheduler(members=members) as scheduler:
            counts.append([each.count for each in scheduler.estimate(jobs)])
    assert answers == {True, False}
    assert counts[0] == counts[1]
