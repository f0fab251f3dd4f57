"""Judges writes against a namespace's quotas, and charges those that it admits.

The writes that wait for one namespace are judged together, at the cost of two API writes for each
quota. A dry-run write gets the same verdict, and is not charged. Nor is a write whose caller has
run out of time; if it was charged already, that is taken back at once.
"""

from __future__ import annotations

import logging
import random
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from functools import partial

import attrs

from karmada_sched.errors import KarmadaSchedError, PluginError, describe
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.limiter import Limiter
from karmada_sched.kube.listing import Collection
from karmada_sched.kube.resources import FEDERATED_QUOTAS
from karmada_sched.model.deadline import Deadline
from karmada_sched.model.objects import Objects
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.pipeline.quotas import check_quota
from karmada_sched.pipeline.world import World
from karmada_sched.quota.first_count import FirstCount
from karmada_sched.quota.ledger import Ledger
from karmada_sched.quota.review import Verdict, Write, failure

_log = logging.getLogger(__name__)
_SECONDS_TO_SAVE = 0.3
"""A write is not judged with less time left, since its charge would come too late."""
_SECONDS_OF_GRACE = 0.2
"""How long a plugin is waited for once its deadline has passed."""
_SECONDS_TO_TAKE_BACK = 10.0
_LONGEST_PAUSE = 0.02
TOO_LATE = failure("quota could not be checked in time")


@attrs.frozen(eq=False)
class _Request:
    write: Write
    deadline: Deadline
    verdict: Future[Verdict]


@attrs.define
class _Work:
    """What waits for one namespace."""

    requests: list[_Request] = attrs.field(factory=list)
    refused: set[str] = attrs.field(factory=set)
    """The admissions whose writes will not be stored, though they may have been charged."""


class Admission:
    """Takes a namespace's waiting writes together, so that a burst costs few API requests."""

    def __init__(
        self, api: Api, pipeline: Pipeline, world: Callable[[], World], pool: Executor
    ) -> None:
        self._api, self._pipeline, self._world, self._pool = api, pipeline, world, pool
        self._first_count = FirstCount()
        self._lock = threading.Lock()
        self._waiting: dict[str, _Work] = {}

    def submit(self, write: Write, deadline: Deadline) -> Future[Verdict]:
        """The verdict to come. If the caller does not get it, call `abandon`."""
        verdict: Future[Verdict] = Future()
        run = self._pipeline.run_for(write.binding.scheduler_name, Objects())
        if run.profile.links["check_quota"]:
            with self._lock:
                self._work_for(write).requests.append(_Request(write, deadline, verdict))
        else:
            verdict.set_result(Verdict())
        return verdict

    def abandon(self, write: Write, verdict: Future[Verdict]) -> None:
        """The caller has stopped waiting, so its write fails: take back any charge for it."""
        if not verdict.cancel():
            with self._lock:
                self._work_for(write).refused.add(write.charge.request)

    def _work_for(self, write: Write) -> _Work:
        namespace = write.binding.namespace
        if namespace not in self._waiting:
            self._waiting[namespace] = _Work()
            self._pool.submit(self._serve, namespace)
        return self._waiting[namespace]

    def _serve(self, namespace: str) -> None:
        with self._lock:
            work, self._waiting[namespace] = self._waiting[namespace], _Work()
        requests = [each for each in work.requests if each.verdict.set_running_or_notify_cancel()]
        if requests and self._answer(namespace, requests, work.refused):
            work.refused.clear()
        else:
            work.refused.update(each.write.charge.request for each in requests)
        if work.refused:
            try:
                self._settle(namespace, [], work.refused, Deadline().within(_SECONDS_TO_TAKE_BACK))
            except Exception as error:
                _log.warning("charges in %s are left to expire: %s", namespace, describe(error))
        with self._lock:
            if self._waiting[namespace] == _Work():
                del self._waiting[namespace]
            else:
                self._pool.submit(self._serve, namespace)

    def _answer(self, namespace: str, requests: Sequence[_Request], refused: set[str]) -> bool:
        """Give each request its verdict. Says whether the ledgers are as they should be."""
        deadline, is_settled = Deadline(max(each.deadline.at for each in requests)), True
        try:
            if deadline.remaining() < _SECONDS_TO_SAVE and not refused:
                verdicts = [TOO_LATE] * len(requests)
            else:
                verdicts = self._settle(namespace, requests, refused, deadline)
        except Exception as error:
            is_bug, is_settled = not isinstance(error, KarmadaSchedError), False
            _log.warning("refusing writes in %s: %s", namespace, describe(error), exc_info=is_bug)
            verdicts = [failure(f"quota cannot be checked: {describe(error)}")] * len(requests)
        for request, verdict in zip(requests, verdicts, strict=True):
            request.verdict.set_result(verdict)
        return is_settled

    def _settle(
        self, namespace: str, requests: Sequence[_Request], refused: set[str], deadline: Deadline
    ) -> list[Verdict]:
        api = self._api.using(deadline=deadline)
        reader = api.using(limiter=Limiter())  # in place of Karmada's cache, which has no limit
        writes = [each.write for each in requests]
        self._first_count.forget(refused)
        while True:
            quotas = Collection(reader, FEDERATED_QUOTAS, namespace=namespace)
            ledgers = [Ledger(each) for each in quotas]
            for ledger in ledgers:
                # An earlier try may have charged one quota before another's conflict ended it.
                ledger.withdraw(refused | {write.charge.request for write in writes})
            if requests:
                self._first_count.catch_up(reader, namespace, ledgers)
            verdicts = [self._judge(each, ledgers) for each in requests]
            if not refused and all(write.dry_run for write in writes):
                return verdicts
            try:
                for ledger in ledgers:
                    if ledger.changed:
                        ledger.save(api)
                break
            except ApiError as error:
                if not (error.is_conflict or error.is_not_found) or not deadline.remaining():
                    raise
            time.sleep(random.uniform(0, _LONGEST_PAUSE))
        if requests:
            judged = zip(writes, verdicts, strict=True)
            charges = [each.charge for each, said in judged if said.allowed and not each.dry_run]
            self._first_count.note_saved(namespace, ledgers, charges)
        return verdicts

    def _judge(self, request: _Request, ledgers: Sequence[Ledger]) -> Verdict:
        write, deadline = request.write, Deadline(request.deadline.at - _SECONDS_TO_SAVE)
        if not deadline.remaining():
            return TOO_LATE
        world = self._world()
        run = self._pipeline.run_for(write.binding.scheduler_name, world.objects).until(deadline)
        quotas = [ledger.as_seen_by(write.charge) for ledger in ledgers]
        check = partial(check_quota, run, world, write.previous, write.binding, quotas)
        try:
            refusal = self._pipeline.ask(check, deadline.remaining() + _SECONDS_OF_GRACE)
        except PluginError as error:
            return failure(error)
        if refusal:
            return Verdict(403, "QuotaExceeded", refusal[1].message, tuple(run.warnings))
        if not write.dry_run:
            for ledger in ledgers:
                ledger.admit(write.charge)
        return Verdict(warnings=tuple(run.warnings))
