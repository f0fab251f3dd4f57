"""What a server puts its questions to, and how our own call is put to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

import msgspec

from karmada_sched.errors import InputError
from karmada_sched.framework.profile import Run
from karmada_sched.framework.profiles import Profiles
from karmada_sched.member.holds.index import Reservations
from karmada_sched.model.answers import Estimate
from karmada_sched.model.fields import EMPTY
from karmada_sched.model.gist import gist_of
from karmada_sched.model.objects import Read
from karmada_sched.model.projection import IDENTITY_PATHS
from karmada_sched.model.reservation import Departure
from karmada_sched.model.workload import Demand
from karmada_sched.rpc import decoding
from karmada_sched.rpc.extension import (
    Answer,
    Question,
    Reply,
    WantedKind,
    Wishes,
    decode_demand,
    decode_departures,
    digest,
    encode_demand,
)
from karmada_sched.rpc.mirror import Copy, Receiver


class Answerer(Protocol):
    """What the server puts its questions to."""

    assumes: bool
    """Whether its answers take the caller's reservations into account."""

    def problem(self, cluster: str) -> str:
        """Why it cannot answer for a cluster just now; empty if it can.

        :raises InputError: If the cluster is another estimator's.
        """

    def sees_new_pods(self, cluster: str) -> bool:
        """Whether it follows that cluster's pods."""

    def count(
        self,
        run: Run,
        clusters: Sequence[str],
        demand: Demand,
        reservations: Reservations,
        explain_below: int,
        gone: Mapping[str, Sequence[Departure]] = EMPTY,
    ) -> Mapping[str, Estimate]:
        """The counts that it has an opinion on, and what limits those below `explain_below`."""

    def admitted(self, run: Run, cluster: str, demands: Sequence[Demand]) -> list[Demand] | None:
        """Each as the cluster would store its pods; ``None`` if that is not known."""

    def count_stuck(self, run: Run, question: decoding.StuckQuestion) -> Estimate | None:
        """How many replicas are unschedulable; ``None`` for no opinion."""


class ExtensionService:
    """Answers for many clusters at once, from the caller's reservations and objects."""

    def __init__(self, answerer: Answerer, registry: Profiles) -> None:
        needs, kinds = registry.needs, registry.kinds_for_estimates
        estimators = registry.default_profile.links["estimate_capacity"]
        self.wishes = Wishes(
            tuple(sorted({*needs.pod, *needs.template})),
            tuple(WantedKind(*each.group_kind, IDENTITY_PATHS + each.paths) for each in kinds),
            labels=any("labels" in link.argument_names for link in estimators),
        )
        self._answerer, self._digest, self._receiver = (
            answerer,
            digest(self.wishes),
            Receiver(kinds),
        )

        self._declaring = registry.declaring_templates

    def take_in(self, question: Question) -> Copy | None:
        """The caller's state after the question's update; ``None`` if it must start over."""
        return self._receiver.take(question.update) if question.wishes == self._digest else None

    def answer(self, run: Run, question: Question, demand: Demand, copy: Copy) -> Reply:
        """A cluster that cannot be answered for concerns no other."""
        answerer, reads = self._answerer, set[Read]()
        problems = {name: why for name in question.clusters if (why := self._problem(name))}
        run.wants_totals, run.objects = question.wants_totals, copy.objects.noting_reads(reads)
        run.templates_cut_for, run.labels = self._declaring, question.labels
        gone = {name: decode_departures(each) for name, each in question.gone.items()}
        clusters = [name for name in question.clusters if name not in problems]
        found = answerer.count(
            run, clusters, demand, copy.reservations, question.explain_below, gone
        )
        answers = {
            name: Answer(
                each.count,
                each.growth,
                str(each.limited_by),
                each.upper_bound,
                each.total,
                frozenset(each.modelled),
                answerer.sees_new_pods(name),
                each.failures,
                each.with_data,
                each.nodes_within,
                gist_of(each.limited_by),
            )
            for name, each in found.items()
        }
        return Reply(None, answers, problems, run.warnings, list(reads), answerer.assumes)

    def admit(self, run: Run, cluster: str, given: Sequence[msgspec.Raw], copy: Copy) -> Reply:
        """The demands as the cluster would store their pods, without templates."""
        demands, run.objects = [decode_demand(each) for each in given], copy.objects
        for each in demands:
            decoding.check_size(each)
        admitted = self._answerer.admitted(run, cluster, demands) or ()
        return Reply(admitted=[encode_demand(each, ()) for each in admitted])

    def _problem(self, cluster: str) -> str:
        try:
            return self._answerer.problem(cluster)
        except InputError as error:
            return str(error)
