"""Times estimates of pods that claim GPUs through DRA, on a member made up in this process.

python -m contrib.benchmarks.devices [--nodes 5000]

Each node has 8 GPUs. No two requests are equal, so remembering answers would not help.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from contrib.benchmarks.harness import median_ms, report
from karmada_sched import Component, Demand, Fields, Manifest, ReplicaRequest, Reservation
from karmada_sched.framework.config import Configuration
from karmada_sched.framework.gates import Gates
from karmada_sched.framework.profile import Run
from karmada_sched.kube.watch import key_of
from karmada_sched.loading.registry import Registry
from karmada_sched.member.local import LocalMember
from karmada_sched.member.table.feed import MemberFeed
from karmada_sched.testing import deployment, node
from tests.plugins.devices import dra

TARGET_MS = 20
MODELS = (("H100", "80Gi"), ("H200", "141Gi"), ("A100", "40Gi"))
SELECTOR = (
    f'{dra.attribute("model")}.matches("^H[0-9]+$") && '
    f'device.capacity["{dra.DRIVER}"].memory.isGreaterThan(quantity("64Gi")) && '
    f'{dra.attribute("capability")}.compareTo(semver("8.0.0")) >= 0'
)
Object = dict[str, Any]


def slice_of(number: int, revision: int = 0) -> Object:
    model, memory = MODELS[number % len(MODELS)]
    devices = [
        dra.gpu(
            model,
            root=f"pci{slot // 4}",
            memory=memory,
            attributes={"uuid": f"{number}-{slot}-{revision}", "capability": {"version": "9.0.0"}},
        )
        for slot in range(8)
    ]
    return dra.resource_slice(f"n{number}", devices)


def member_objects(nodes: int) -> Iterator[Object]:
    yield dra.device_class()
    yield dra.template(dra.ask(1, SELECTOR), name="one")
    yield dra.template(
        dra.ask(2, SELECTOR), name="pair", constraints=[{"matchAttribute": dra.ROOT}]
    )
    for number in range(nodes):
        yield node(f"n{number}", cpu=96, memory="1Ti")
        yield slice_of(number)
        for slot in range(number % 4):
            yield dra.allocated(f"n{number}", (number + 3 * slot) % 8)


def pod(millicores: int, *templates: str) -> ReplicaRequest:
    manifest = deployment(cpu=f"{millicores}m", **dra.claiming(*templates))
    return ReplicaRequest.from_template(Fields(manifest).at("spec.template"))


def replicas(template: str) -> Callable[[int], Demand]:
    return lambda i: Demand.of_replicas(pod(1000 + i, template), "default")


def sets(*leader_claims: str) -> Callable[[int], Demand]:
    def demand(i: int) -> Demand:
        leader = Component("leader", 1, pod(1000 + i, *leader_claims))
        return Demand([leader, Component("worker", 8, pod(4000 + i, "pair"))], "sets", "default")

    return demand


class Member:
    """A member that is changed as a watch would change it."""

    def __init__(self, nodes: int) -> None:
        registry = Registry(Configuration(), gates=Gates())
        registry.start()
        self._feed = MemberFeed(registry.needs, declared=registry.member_kinds)
        self._profile, self._local = registry.default_profile, LocalMember(self._feed.table)
        for each in member_objects(nodes):
            self.put(each)

    def put(self, content: Object, *, deleted: bool = False) -> None:
        manifest = Manifest(content)
        kind = manifest.group, manifest.kind
        self._feed.apply(kind, key_of(manifest), None if deleted else manifest)

    def count(self, demand: Demand, reserved: Sequence[Reservation] = ()) -> int:
        estimate = self._local.estimate(Run(self._profile), demand, reserved)
        assert estimate
        assert estimate.modelled >= demand.constraints
        return estimate.count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--calls", type=int, default=100)
    options = parser.parse_args()
    member, one, revisions = Member(options.nodes), replicas("one"), itertools.count(1)

    started = time.perf_counter()
    member.count(one(0))
    size = f"{options.nodes} nodes, {8 * options.nodes} GPUs"
    report("first estimate", (time.perf_counter() - started) * 1000, "ms", note=size)

    def measure(
        name: str,
        demand_for: Callable[[int], Demand],
        target: float | None = TARGET_MS,
        change: Callable[[int], Object] | None = None,
    ) -> None:
        def count(number: int) -> int:
            if change:
                member.put(change(number % options.nodes))
            return member.count(demand_for(number))

        answer = member.count(demand_for(0))
        report(name, median_ms(count, options.calls), "ms", target, f"answer {answer}")

    measure("replicas, with a selector", one)
    measure("replicas, with matchAttribute too", replicas("pair"))
    measure("sets, whose workers claim", sets())
    measure("sets, with two different claims", sets("one"), None)
    measure("replicas, after a slice changes", one, None, lambda n: slice_of(n, next(revisions)))
    measure("replicas, after a claim changes", one, None, lambda n: dra.allocated(f"n{n}", 7))


if __name__ == "__main__":
    main()
