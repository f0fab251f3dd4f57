"""Counting the groups that some clusters span."""

from collections.abc import Iterable, Mapping

from karmada_sched import Binding, Candidates, SpreadConstraint

Broken = list[tuple[SpreadConstraint, int]]
"""Constraints that are not met, each with the number of groups reached."""


class Tally:
    """The groups that some of the candidates span, under each spread constraint."""

    def __init__(self, binding: Binding, candidates: Candidates, rows: Iterable[int] = ()) -> None:
        self._constraints, self._clusters = binding.placement.spread, candidates.clusters
        self._groups: list[set[str]] = [set() for _ in self._constraints]
        self.rows: list[int] = []
        for row in rows:
            self.add(row)

    def _new_groups(self, row: int) -> Iterable[tuple[SpreadConstraint, set[str], set[str]]]:
        cluster = self._clusters[row]
        for constraint, groups in zip(self._constraints, self._groups, strict=True):
            yield constraint, groups, set(constraint.groups_of(cluster)) - groups

    def add(self, row: int) -> None:
        """Count one more cluster."""
        self.rows.append(row)
        for _, groups, new in self._new_groups(row):
            groups |= new

    def admits(self, row: int) -> bool:
        """Whether adding a cluster would keep within every upper bound."""
        return all(
            constraint.max_groups is None or len(groups) + len(new) <= constraint.max_groups
            for constraint, groups, new in self._new_groups(row)
        )

    def gain(self, row: int) -> int:
        """How many of the groups still lacking a cluster would bring."""
        return sum(
            min(len(new), max(constraint.min_groups - len(groups), 0))
            for constraint, groups, new in self._new_groups(row)
        )

    def fill(self, rows: Iterable[int]) -> list[int]:
        """Add those of `rows` that the upper bounds admit, and give all the rows counted."""
        counted = set(self.rows)
        for row in rows:
            if row not in counted and self.admits(row):
                self.add(row)
        return self.rows

    def broken(self) -> Broken:
        """The constraints that are not met."""
        return [
            (constraint, len(groups))
            for constraint, groups in zip(self._constraints, self._groups, strict=True)
            if not constraint.min_groups <= len(groups) <= (constraint.max_groups or len(groups))
        ]


def broken_constraints(binding: Binding, selected: Candidates, shares: Mapping[str, int]) -> Broken:
    """The constraints that the clusters which get something do not meet."""
    names = [name for name, count in shares.items() if count or not binding.replicas]
    return Tally(binding, selected, selected.clusters.named(names).nonzero()[0].tolist()).broken()
