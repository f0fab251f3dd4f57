"""Questions to one estimator server: Karmada's, of any release, or our own."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import attrs
import msgspec
from google.protobuf.message import DecodeError

from karmada_sched.errors import InputError
from karmada_sched.framework.profile import Run
from karmada_sched.member.holds.index import Reservations, units_displaced
from karmada_sched.member.interface import Answers, answer_or_failure
from karmada_sched.model.answers import Estimate
from karmada_sched.model.binding import ObjectReference
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.gist import with_gist
from karmada_sched.model.reservation import Departure, Reservation
from karmada_sched.model.workload import Demand
from karmada_sched.rpc import extension, protocol
from karmada_sched.rpc.admitted import AdmittedPods
from karmada_sched.rpc.breaker import Breaker
from karmada_sched.rpc.channel import EstimatorError, UnimplementedError
from karmada_sched.rpc.encoding import encode_capacity, encode_stuck
from karmada_sched.rpc.endpoint import Endpoint
from karmada_sched.rpc.extension import Question, Reply, Update, Wishes
from karmada_sched.rpc.mirror import Sender

# In Karmada's call, each shape costs the server a packing. Past this many, the pipeline subtracts
# their totals.
_MOST_SHAPES = 16
_CALLS_AT_ONCE = 8
_MOST_STARTS = 3
_SECONDS_BETWEEN_TRIES = 60.0
_PLENTY = 100
_ADMISSION = "admission"
_NO_NAMESPACE = "no.such.namespace"
_Reserved = Mapping[str, Sequence[Reservation]]
_Gone = Mapping[str, Sequence[Departure]]
_Asking = Callable[[Update, Sender], Question]


class Connection:
    """The connection to the estimator server at one address, for all the clusters behind it.

    Our own call is tried first. A server that lacks it gets Karmada's calls, and ours again once
    a minute, since our estimator may have taken over its address.

    :param explain_below: Ask what limits any count below this; it costs the server a millisecond.
    """

    def __init__(self, endpoint: Endpoint, explain_below: int) -> None:
        self.endpoint, self.breaker = endpoint, Breaker(endpoint)
        self._blind: set[str] = set()
        """The clusters whose pods the server does not follow, by its last answer."""
        self.unanswered: set[str] = set()
        """The clusters for which its last answer had no count."""
        self._explain_below = explain_below
        # A grpcio future starts a thread for each call, which costs more than the call.
        self._callers = ThreadPoolExecutor(_CALLS_AT_ONCE, "estimator")
        self._next_try: Deadline | None = None
        """When to try our own call again; ``None`` unless the server has refused it."""
        self._sender: Sender | None = None
        """``None`` while a call has it, or before the server has told its wishes."""
        self._wishes: Wishes | None = None
        self._lock = threading.Lock()
        self._admitted = AdmittedPods()

    def ask_capacity(
        self, run: Run, demand: Demand, reservations: Reservations, members: Mapping[str, Any]
    ) -> Callable[[], Answers]:
        """Ask how many units of `demand` fit on each of `members`."""
        awaited = self._ask_capacity(run, demand, reservations, members)

        def answers() -> Answers:
            found = awaited()
            counted = {name for name, each in found.items() if isinstance(each, Estimate)}
            self.unanswered = (self.unanswered | members.keys()) - counted
            return found

        return answers

    def _ask_capacity(
        self, run: Run, demand: Demand, reservations: Reservations, members: Mapping[str, Any]
    ) -> Callable[[], Answers]:
        if refusal := self.breaker.refusal(_method_for(demand)):
            return lambda: dict.fromkeys(members, EstimatorError(refusal))
        if self._next_try and self._next_try.remaining():
            return self._ask_each(run, demand, reservations, list(members))
        reserved = {name: reservations.on(name) for name in members}
        gone = {name: each.gone for name, each in members.items() if each.gone}
        question = partial(self._capacity_question, run, demand, list(reserved), gone)

        def ask() -> Callable[[], Answers]:
            try:
                reply = self._exchange(run, _method_for(demand), reserved, question)
                return partial(self._read, run, reply)
            except UnimplementedError:
                self._next_try = Deadline().within(_SECONDS_BETWEEN_TRIES)
                return self._ask_each(run, demand, reservations, list(members))
            except EstimatorError as error:
                return partial(dict.fromkeys, members, error)

        asked = self._callers.submit(ask)
        return lambda: asked.result()()

    def ask_stuck(
        self, cluster: str, resource: ObjectReference, threshold: float, deadline: Deadline
    ) -> Callable[[], int | None]:
        """Ask how many replicas are unschedulable."""
        reply = self._send(protocol.STUCK, encode_stuck(cluster, resource, threshold), deadline)
        return lambda: count if (count := reply()) >= 0 else None

    def admitted(self, run: Run, cluster: str, demands: Sequence[Demand]) -> list[Demand] | None:
        """Each with the sizes that the cluster gives its pods. Only our own server tells them."""
        run = run.until(run.deadline.within(run.timeout))

        def ask(asked: Sequence[Demand]) -> Sequence[msgspec.Raw]:
            def question(update: Update, sender: Sender) -> Question:
                paths = sender.wishes.template_paths
                sent = [extension.encode_demand(each, paths) for each in asked]
                return Question(update, sender.digest, admit=(cluster, sent))

            return self._exchange(run, _ADMISSION, {}, question).admitted

        if self._next_try or self.breaker.refusal(_ADMISSION):
            return None
        try:
            return self._admitted.get(cluster, demands, ask)
        except (EstimatorError, InputError):
            return None

    def sees_new_pods(self, cluster: str) -> bool:
        """Whether the server follows the cluster's pods. Assumed until denied: it releases less."""
        is_asked = self._next_try is None and not self.breaker.refusal("")
        return is_asked and cluster not in self._blind

    def close(self) -> None:
        """End the connection."""
        self.breaker.close()
        self._callers.shutdown(wait=False)

    @property
    def _source(self) -> str:
        return f"the estimator at {self.breaker.channel.address}"

    def _exchange(self, run: Run, topic: str, reserved: _Reserved, question: _Asking) -> Reply:
        # A call that fails may have been taken in or not, so its sender is not used again.
        with self._lock:
            sender, self._sender = self._sender, None
        for _ in range(_MOST_STARTS):
            if self._wishes is None:
                reply = self._call(Question(Update("", 0, 0), wishes=0), run.deadline, topic)
            else:
                sender = sender or Sender(self._wishes)
                reply = self._put(sender, run, topic, reserved, question)
                if reply.start_over is None:
                    self._sender, self._next_try = sender, None
                    self.breaker.answered(topic)
                    return reply
            self._wishes, sender = reply.start_over, None
        raise EstimatorError(f"{self.breaker.channel.address} keeps asking to start over")

    def _put(
        self, sender: Sender, run: Run, topic: str, reserved: _Reserved, question: _Asking
    ) -> Reply:
        *earlier, last = sender.updates(reserved, run.objects)
        for update in earlier:
            reply = self._call(Question(update, sender.digest), run.deadline, topic)
            if reply.start_over is not None:
                return reply
        return self._call(question(last, sender), run.deadline, topic)

    def _capacity_question(
        self,
        run: Run,
        demand: Demand,
        clusters: Sequence[str],
        gone: _Gone,
        update: Update,
        sender: Sender,
    ) -> Question:
        if sender.wishes.labels and run.lacks_labels:
            run.warn("the workload's labels are not known, so an estimator server sees none")
        return Question(
            update,
            sender.digest,
            clusters,
            extension.encode_demand(demand, sender.wishes.template_paths),
            self._explain_below,
            run.wants_totals,
            labels=dict(run.labels) if sender.wishes.labels else {},
            gone={name: extension.encode_departures(each) for name, each in gone.items()},
        )

    def _call(self, question: Question, deadline: Deadline, topic: str) -> Reply:
        data = self.breaker.call(
            extension.METHOD, extension.encode(question), deadline, topic=topic
        )
        try:
            return extension.decode(data, Reply)
        except InputError as error:
            raise EstimatorError(
                f"{self.breaker.channel.address} answered nonsense: {error}"
            ) from None

    def _read(self, run: Run, reply: Reply) -> Answers:
        for warning in reply.warnings:
            run.warn(warning)
        run.objects.note_reads(reply.objects_read)
        source = self._source
        answers: dict[str, Estimate | Exception] = {
            name: EstimatorError(f"{source}: {problem}") for name, problem in reply.problems.items()
        }
        self._blind.update(reply.problems)
        for name, each in reply.answers.items():
            (self._blind.discard if each.sees_new_pods else self._blind.add)(name)
            why = each.limited_by or source
            answers[name] = Estimate(
                each.count,
                with_gist(why, each.gist or why),
                each.growth,
                reply.honours_reservations,
                each.upper_bound,
                each.modelled,
                total=each.total,
                failures=each.failures,
                with_data=each.with_data,
                nodes_within=each.nodes_within,
            )
        return answers

    def _ask_each(
        self, run: Run, demand: Demand, reservations: Reservations, clusters: Sequence[str]
    ) -> Callable[[], Answers]:
        asked = {
            name: self._ask_one(run, demand, reservations.merged(name), name) for name in clusters
        }
        return lambda: {name: answer_or_failure(answer) for name, answer in asked.items()}

    def _ask_one(
        self, run: Run, demand: Demand, reserved: Sequence[Reservation], cluster: str
    ) -> Callable[[], Estimate | None]:
        assumed = reserved if len(reserved) <= _MOST_SHAPES else ()
        request = encode_capacity(cluster, demand, assumed)
        reply = self._send(_method_for(demand), request, run.deadline)

        def answer() -> Estimate | None:
            if (count := reply()) < 0:
                return None
            if self.endpoint.honours_reservations and len(assumed) == len(reserved):
                return Estimate(count, self._source, honours_reservations=True)
            gross = Estimate(count, self._source)
            return self._apart_from_quota(run, demand, reserved, cluster, gross)

        return answer

    def _apart_from_quota(
        self,
        run: Run,
        demand: Demand,
        reserved: Sequence[Reservation],
        cluster: str,
        gross: Estimate,
    ) -> Estimate:
        """A low count may be a namespace's quota, which other namespaces' pods do not use up.

        Asked again without the namespace, the server tells what its nodes have.
        """
        own = [each for each in reserved if each.demand.namespace == demand.namespace]
        taken = units_displaced(demand, reserved)
        if len(own) == len(reserved) or not gross.count or gross.count - taken >= _PLENTY:
            return gross
        request = encode_capacity(cluster, attrs.evolve(demand, namespace=_NO_NAMESPACE), ())
        try:
            on_nodes = self._send(_method_for(demand), request, run.deadline)()
        except EstimatorError:
            return gross  # cautious, whereas the next estimator would know nothing of the quota
        if on_nodes <= gross.count:
            return gross
        count = min(on_nodes - taken, gross.count - units_displaced(demand, own))
        return attrs.evolve(gross, count=max(count, 0), honours_reservations=True)

    def _send(self, method: str, request: bytes, deadline: Deadline) -> Callable[[], int]:
        if refusal := self.breaker.refusal(method):
            return partial(_fail, refusal)
        return self._callers.submit(self._count, method, request, deadline).result

    def _count(self, method: str, request: bytes, deadline: Deadline) -> int:
        response = self.breaker.call(method, request, deadline, topic=method)
        self.breaker.answered(method)
        try:
            return protocol.decode_count(response)
        except DecodeError as error:
            raise EstimatorError(
                f"{self.breaker.channel.address} answered nonsense: {error}"
            ) from None


def _method_for(demand: Demand) -> str:
    return protocol.SETS if demand.unit == "sets" else protocol.REPLICAS


def _fail(problem: str) -> Any:
    raise EstimatorError(problem)
