"""Shows how the time and memory of `schedule` and `plan` grow with their input.

python -m contrib.benchmarks.scale [--release CHECKOUT] [SCENARIO]...

Each scenario runs the command on a small input and a large one. Growth is the CPU time for each
item of the large one over that of the small one, leaving out the first item and start-up: 1 is
linear.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from contrib.benchmarks.command import Usage, add_release_option, run_command, saved_as_flags
from contrib.benchmarks.harness import report
from karmada_sched.testing import cluster, deployment, node, placement, pod, policy, volcano_job
from tests.plugins.devices import dra

Objects = list[dict[str, Any]]
Input = tuple[Objects, dict[str, Objects]]
"""What is given with ``-f``, and each member's dump."""
ONE_CLUSTER = policy(placement("aggregated", spread={"cluster": (1, 1)}))


def nodes(count: int) -> Objects:
    return [*(node(f"n{n}", cpu=64, memory="256Gi") for n in range(count)), pod("n0")]


def full_nodes(cpu: int) -> Objects:
    names = [f"n{n}" for n in range(10)]
    return [each for name in names for each in (node(name, cpu=cpu), pod(name, cpu=cpu - 1))]


def apps(count: int, **options: Any) -> Objects:
    return [deployment(f"app-{n}", replicas=3, cpu=f"{100 + n}m", **options) for n in range(count)]


def members(count: int) -> Input:
    """Workloads on 10 members of 2,000 nodes."""
    return [policy(), *apps(count)], {f"m{n}": nodes(2000) for n in range(10)}


def policies(count: int) -> Input:
    """Each workload has a policy of its own, half by name and half by label."""
    own = [policy(name=f"policy-{n}") for n in range(count)]
    for number, each in enumerate(own):
        by_label = {"labelSelector": {"matchLabels": {"app": f"app-{number}"}}}
        each["spec"]["resourceSelectors"][0] |= (
            by_label if number % 2 else {"name": f"app-{number}"}
        )
        del each["spec"]["resourceSelectors"][1:]
    return [cluster("a", cpu=10**6, pods=10**6), *own, *apps(count)], {}


def anti_affinity(count: int) -> Input:
    """Each workload keeps its own pods on different nodes."""
    workloads = apps(count)
    for each in workloads:
        term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": each["spec"]["selector"]}
        rules = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
        each["spec"]["template"]["spec"]["affinity"] = {"podAntiAffinity": rules}
    return [policy(), *workloads], {f"m{n}": nodes(200) for n in range(3)}


def affinity_group(count: int) -> Input:
    """All workloads are in one affinity group."""
    together = placement(workloadAffinity={"affinity": {"groupByLabelKey": "group"}})
    clusters = [cluster(name, cpu=10**6, pods=10**6) for name in "abc"]
    return [*clusters, policy(together), *apps(count, labels={"group": "all"})], {}


def replicas(count: int) -> Input:
    """That many replicas on one huge node, and a workload after them."""
    huge = [node("huge", cpu=10**7, pods=2 * 10**9), pod("huge")]
    return [policy(), deployment("many", replicas=count, cpu="1m"), *apps(1)], {"m": huge}


def devices(count: int) -> Input:
    """Each workload claims a GPU through a template of its own, on a member with 1,600."""
    dump = [dra.device_class(), *nodes(200)]
    dump += (dra.resource_slice(f"n{n}", [dra.gpu()] * 8) for n in range(200))
    dump += (dra.template(dra.ask(1), name=f"gpu-{n}") for n in range(count))
    claiming = (deployment(f"app-{n}", **dra.claiming(f"gpu-{n}")) for n in range(count))
    return [policy(), *claiming], {"m": dump}


def waiting_sets(count: int) -> Input:
    """10 jobs that all differ, and fit on none of that many members."""
    tasks = ({"head": (1, {"cpu": 1}), "worker": (8 + n, {"cpu": 4})} for n in range(10))
    jobs = [volcano_job(each, name=f"job-{n}") for n, each in enumerate(tasks)]
    return [ONE_CLUSTER, *jobs], {f"m{n}": full_nodes(8) for n in range(count)}


def waiting_replicas(count: int) -> Input:
    """The same for Deployments."""
    waiting = [deployment(f"app-{n}", replicas=5 + n, cpu=2) for n in range(10)]
    return [policy(), *waiting], {f"m{n}": full_nodes(8) for n in range(count)}


def components(count: int) -> Input:
    """One job with that many components, which fits on each of 3 members."""
    job = volcano_job({f"task-{n}": (2, {"cpu": f"{2000 + n}m"}) for n in range(count)})
    return [ONE_CLUSTER, job], {f"m{n}": nodes(80) for n in range(3)}


def waiting_components(count: int) -> Input:
    """The same job on full members. The nodes that it needs grow with its components."""
    return components(count)[0], {f"m{n}": full_nodes(32) for n in range(3)}


class Scenario(NamedTuple):
    build: Callable[[int], Input]
    few: int
    many: int
    command: str = "schedule"
    exit_code: int = 0


SCENARIOS = {
    "members": Scenario(members, 100, 1000),
    "policies": Scenario(policies, 1000, 4000),
    "anti-affinity": Scenario(anti_affinity, 100, 1000),
    "affinity-group": Scenario(affinity_group, 300, 3000),
    "replicas": Scenario(replicas, 10**7, 10**9),
    "devices": Scenario(devices, 100, 1000),
    "waiting-sets": Scenario(waiting_sets, 5, 50, "plan", 1),
    "waiting-replicas": Scenario(waiting_replicas, 5, 50, "plan", 1),
    "components": Scenario(components, 30, 300, "plan"),
    "waiting-components": Scenario(waiting_components, 30, 300, "plan", 1),
}


def run(scenario: Scenario, size: int, folder: Path, release: Path | None) -> Usage:
    arguments = [scenario.command, *saved_as_flags(*scenario.build(size), folder)]
    return run_command(arguments, folder, release, scenario.exit_code)


def measure(name: str, folder: Path, release: Path | None) -> None:
    scenario, label = SCENARIOS[name], f"{name}, the release" if release else name
    few, many = scenario.few, scenario.many
    # The short runs differ by little more than noise, and the very first also compiles the source.
    one, small, large = (
        min(run(scenario, size, folder, release) for _ in range(times))
        for size, times in ((1, 4), (few, 3), (many, 1))
    )
    for size, usage in ((few, small), (many, large)):
        report(f"{label}: {size:,}", usage.seconds, "s", note=f"{usage.peak_mib:.0f} MiB")
    if name == "members":
        report(f"{label}: peak memory", large.peak_mib, "MiB", 250)
    if name == "replicas":
        report(f"{label}: the large over the small", large.seconds / small.seconds, "", 1.5)
    else:
        for_each = (large.seconds - one.seconds) / (many - 1)
        growth = for_each / (max(small.seconds - one.seconds, 0.01) / (few - 1))
        report(f"{label}: growth", growth, "", 1.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    add_release_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.scenarios:
            measure(name, Path(folder), None)
            if options.release:
                measure(name, Path(folder), options.release)


if __name__ == "__main__":
    main()
