"""Room that a decision has taken and the cluster's figures do not show yet."""

import attrs

from karmada_sched.model.workload import Demand


@attrs.frozen
class Reservation:
    """`count` units of `demand` that are on their way to a cluster."""

    demand: Demand
    count: int = 1

    @property
    def resources(self) -> dict[str, int]:
        """What it takes in all, ``pods`` included; cpu is in millicores."""
        return {name: value * self.count for name, value in self.demand.resources.items()}
