"""`Queue`: the order in which bindings get their turn, and the index of those that wait.

Two rules keep new work moving. While there are many retries, new bindings get every other turn. And
when a long line of new bindings only fails, the latest arrivals move to the front of their
priority.
"""

from __future__ import annotations

import heapq
import itertools
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from karmada_sched.engine import waits
from karmada_sched.engine.alarms import Alarms
from karmada_sched.engine.events import ForecastsMade
from karmada_sched.engine.scheduling.cohorts import Cohorts, Relay
from karmada_sched.engine.state.record import Forecast, Record, Stage, Ticket, Turn
from karmada_sched.engine.state.validate import require
from karmada_sched.engine.waits import Topic, Wait
from karmada_sched.pipeline.obstacle import Cause

_SECONDS_OF_PATIENCE = 0.5
_FAILURES_OF_A_JAM = 10
_MOST_HURRIED = 64
_MOST_IN_A_SHORT_QUEUE = 100
_UNTRIED, _IN_LINE = (Stage.QUEUED, Stage.READING), (Stage.QUEUED, Stage.WOKEN)

_Key = TypeVar("_Key")
Choose = Callable[[Mapping[str, Record]], str]
_Records = dict[Record, None]
"""A set that keeps its order."""


class Queue:
    """The order chain may sort bindings into several queues, and choose among their heads.

    Each has two lines, by rank and then by arrival: one of new work, and one of retries.
    They are served as one, until new work has been kept waiting by retries for half a second.
    From then on it gets every other turn.

    New work can jam its own line, when thousands arrive that fit nowhere. So while those that
    have waited long only fail, the latest arrivals are hurried to the front of their rank.
    """

    def __init__(self, alarms: Alarms) -> None:
        self.records: dict[str, Record] = {}
        """The bindings that this scheduler places, settled ones included."""
        self.sizes: Counter[tuple[Stage, Cause | None]] = Counter()
        """How many are in each stage, and wait for each cause."""
        self.cohorts = Cohorts()
        self.relays_due: deque[Relay] = deque()
        """Those that are to wake their next member."""
        self.wave = 0
        """That of the retries that are woken now."""
        self._alarms = alarms
        self._lines: dict[str, dict[Stage, list[Ticket]]] = {}
        """By the name of the queue. A ticket that is void stays until it reaches the head."""
        self._being_read: dict[str, _Records] = {}
        self._relays: dict[Record, dict[Topic, Relay]] = {}
        """By the member whose turn they await."""
        self._subscribers: dict[Topic, _Records] = {}
        self._arrivals = itertools.count()
        self._in_line = self._late_failures = 0
        self._last_served = Stage.QUEUED
        self._latest: deque[Record] = deque(maxlen=_MOST_HURRIED)
        self._with_forecasts: list[Record] = []

    def __contains__(self, record: Record) -> bool:
        return self.records.get(record.key) is record

    def add(self, record: Record, *, is_ours: bool) -> None:
        """Begin to follow a binding."""
        self.remove(record)
        self.records[record.key], record.turn.is_ours = record, is_ours
        self.sizes[Stage.SETTLED, None] += 1

    def remove(self, record: Record) -> None:
        """Forget a binding's turn, if it has one."""
        if record in self:
            self.move(record, Stage.SETTLED)
            self.sizes[Stage.SETTLED, None] -= 1
            del self.records[record.key]
            record.turn = Turn()
            self._latest = deque((e for e in self._latest if e is not record), _MOST_HURRIED)

    def move(self, record: Record, stage: Stage) -> None:
        """Take a binding out of its line or its wait."""
        self._transition(record, stage, None)

    def enqueue(self, record: Record, now: float, place: tuple[int, str] | None = None) -> None:
        """Give a binding a turn as new work. `place` is its new rank and queue."""
        turn = record.turn
        if turn.stage is Stage.SETTLED:
            turn.arrival = next(self._arrivals)
            self._latest.append(record)
        if turn.stage not in _UNTRIED:
            turn.queued_at, turn.is_hurried = now, False
        self.move(record, Stage.QUEUED)
        turn.rank, turn.queue = place or (turn.rank, turn.queue)
        self._join_line(record, wave=0)

    def reconsider(self, record: Record, now: float, place: tuple[int, str] | None) -> None:
        """Under a new configuration: wake a binding if it waits. It keeps its time of arrival."""
        turn, wait = record.turn, record.turn.wait
        if wait:
            self.move(record, Stage.QUEUED)  # waits are indexed by rank
            turn.rank, turn.queue = place or (turn.rank, turn.queue)
            self.park(record, wait)
            self.wake(record, waits.RECONFIGURED, now)
        elif place and turn.stage in _UNTRIED:
            self.enqueue(record, now, place)
        elif place:
            turn.rank, turn.queue = place

    def note_decision(self, record: Record, now: float, *, failed: bool) -> None:
        """Before a binding leaves its line. If that is jammed, hurry the latest arrival."""
        turn = record.turn
        was_hurried, turn.is_hurried = turn.is_hurried, False
        if turn.stage is not Stage.QUEUED or was_hurried:
            return
        is_late = now - turn.queued_at >= _SECONDS_OF_PATIENCE
        self._late_failures = self._late_failures + 1 if failed and is_late else 0
        while self._late_failures >= _FAILURES_OF_A_JAM and self._latest:
            if (latest := self._latest.pop()).turn.stage in _UNTRIED and latest is not record:
                latest.turn.is_hurried = True
                self.enqueue(latest, now)
                return

    def park(self, record: Record, wait: Wait) -> None:
        """Let a binding wait until one of the wait's topics wakes it, or its time runs out."""
        self._transition(record, Stage.WAITING, wait)
        self.resubscribe(record, wait)
        self._alarms.set(record, self._time_out, wait.until)

    def resubscribe(self, record: Record, wait: Wait) -> None:
        """Index a binding under its wait's topics, which may have changed."""
        if (topics := tuple(wait.topics(record.binding))) != wait.subscribed:
            self._unsubscribe(record, wait)
            wait.subscribed = topics
            for topic in topics:
                self._subscribers.setdefault(topic, {})[record] = None

    def publish(self, topics: Iterable[Topic], now: float) -> None:
        """Wake the bindings that wait for one of these topics."""
        for topic in topics if self._subscribers else ():
            for record in self.subscribers(topic):
                self.wake(record, topic, now)

    def has_subscribers(self, topic: Topic) -> bool:
        """Whether any binding waits for it."""
        return topic in self._subscribers

    def subscribers(self, topic: Topic) -> list[Record]:
        """The bindings that wait for it."""
        return list(self._subscribers.get(topic, ()))

    def offer_preemption_later(self, record: Record) -> None:
        """Have the plugins that make room asked again about a binding, when its time comes."""
        if wait := record.turn.wait:
            self._alarms.set(record, self._retry_preemption, wait.retry_preemption_from)

    def wake(self, record: Record, topic: Topic, now: float) -> None:
        """Give a waiting binding a turn among the retries."""
        if wait := record.turn.wait:
            wait.woken_by.add(topic)
            if record.turn.stage is not Stage.WOKEN:
                record.turn.queued_at = now
                self._transition(record, Stage.WOKEN, wait)
                self._join_line(record, self.wave)

    def wake_in_relay(self, record: Record, relay: Relay, now: float) -> None:
        """Wake a binding in the relay's wave. The relay is due again after its turn."""
        self.wake(record, relay.topic, now)
        if (ticket := record.turn.ticket) and relay.wave < ticket.wave:
            self._in_line -= 1
            self._join_line(record, relay.wave)
        relays = self._relays.setdefault(record, {})
        if relay.topic not in relays or relay.wave < relays[relay.topic].wave:
            relays[relay.topic] = relay._replace(reached=record.turn.arrival)

    def waiting(self, above: float = float("-inf")) -> Iterator[Record]:
        """Those that have failed, with a rank above the given one."""
        for cohort in self.cohorts:
            yield from cohort.members if cohort.rank > above else ()

    def in_order(self) -> list[Record]:
        """All that lack a placement, by rank and then by arrival. It changes nothing."""
        done = (Stage.SETTLED, Stage.WRITING)
        unplaced = (each for each in self.records.values() if each.turn.stage not in done)
        return sorted(unplaced, key=lambda each: (-each.turn.rank, each.turn.arrival))

    def take_forecasts(self, event: ForecastsMade) -> None:
        """Those for bindings that have changed or been placed meanwhile are passed over."""
        while self._with_forecasts:
            self._with_forecasts.pop().forecast = None
        for then, found in event.starts:
            record = self.records.get(then.key)
            if record is None or record.turn.stage in (Stage.SETTLED, Stage.WRITING):
                continue
            if (record.stored.uid, record.stored.generation) == (then.uid, then.generation):
                start, why = (None, found) if isinstance(found, str) else (found, "")
                record.forecast = Forecast(start, why, event.made_at)
                self._with_forecasts.append(record)

    def head(self, now: float, choose: Choose, *, or_being_read: bool) -> Record | None:
        """Whose turn it is. It stays in its line until it is moved or parked.

        :param or_being_read: A queue competes even if all its bindings await their templates.
        """
        self.wave += 1
        heads = {name: head for name in list(self._lines) if (head := self._head_of(name, now))}
        if not heads:
            return None
        highest = max(each.turn.rank for each in heads.values())
        for name, reading in self._being_read.items() if or_being_read else ():
            heads.setdefault(name, next(iter(reading)))
        chosen = first_among_equals((e for e in heads.values() if e.turn.rank == highest), choose)
        self._last_served = chosen.turn.stage
        return chosen

    @property
    def waiting_count(self) -> int:
        """How many have failed, and are still to be placed."""
        return len(self.cohorts.of)

    @property
    def is_short(self) -> bool:
        """Whether so few wait that equal priorities can be kept in their exact order."""
        return self.waiting_count <= _MOST_IN_A_SHORT_QUEUE

    @property
    def has_head(self) -> bool:
        """Whether anybody is in line, or a relay may be about to wake somebody."""
        return self._in_line > 0 or bool(self.relays_due)

    def validate(self, records: Mapping[str, Record]) -> None:
        """Check the indexes against the records, as `State.validate` does."""
        in_line = {t for lines in self._lines.values() for line in lines.values() for t in line}
        for key, record in self.records.items():
            turn, wait = record.turn, record.turn.wait
            require(records.get(key) is record, "the queue has no record that is gone", record)
            is_in_line = turn.ticket in in_line
            require(is_in_line == (turn.stage in _IN_LINE), "it is in line if it should be", record)
            is_read = record in self._being_read.get(turn.queue, ())
            require(is_read == (turn.stage is Stage.READING), "its read is awaited", record)
            has_failed = turn.stage in (Stage.WAITING, Stage.WOKEN)
            cohort = self.cohorts.of.get(record)
            require(has_failed == bool(wait) == bool(cohort), "it has a wait if it waits", record)
            is_woken = turn.stage is Stage.WOKEN
            require(is_woken == bool(cohort and record in cohort.woken), "it is woken", record)
            require(is_woken or record not in self._relays, "no relay awaits it in vain", record)
            require(turn.write or turn.stage is not Stage.WRITING, "it is being written", record)
            for topic in wait.subscribed if wait else ():
                require(record in self._subscribers[topic], f"{topic} would wake it", record)
        turns = [each.turn for each in self.records.values()]
        subscriptions = sum(len(set(each.wait.subscribed)) for each in turns if each.wait)
        require(sum(map(len, self._subscribers.values())) == subscriptions, "only waits subscribe")
        listed = Counter(self.waiting())
        require(listed == Counter(self.cohorts.of.keys()), "each that waits is in one cohort")
        require(+self.sizes == Counter(map(_size_key, turns)), "the queue's sizes add up")
        require(self._in_line == sum(bool(each.ticket) for each in turns), "the line adds up")

    def _transition(self, record: Record, stage: Stage, wait: Wait | None) -> None:
        """The one place where a binding changes its stage or its wait."""
        turn = record.turn
        self.sizes[_size_key(turn)] -= 1
        if turn.ticket:
            turn.ticket, self._in_line = None, self._in_line - 1
        if turn.stage is Stage.READING:
            _discard(self._being_read, turn.queue, record)
        if stage is Stage.READING:
            self._being_read.setdefault(turn.queue, {})[record] = None
        if turn.stage is Stage.WOKEN:
            del self.cohorts.of[record].woken[record]
            self.relays_due += self._relays.pop(record, {}).values()
        if turn.wait and turn.wait is not wait:
            self._unsubscribe(record, turn.wait)
            self.cohorts.remove(record)
        if wait and wait is not turn.wait:
            self.cohorts.add(record, wait)
        if stage is Stage.WOKEN:
            self.cohorts.of[record].woken[record] = None
        if turn.wait and not wait:
            self._alarms.cancel(record, self._time_out)
            self._alarms.cancel(record, self._retry_preemption)
        if wait is None:
            record.forecast = None
        turn.stage, turn.wait = stage, wait
        self.sizes[_size_key(turn)] += 1

    def _unsubscribe(self, record: Record, wait: Wait) -> None:
        for topic in set(wait.subscribed):
            _discard(self._subscribers, topic, record)
        wait.subscribed = ()

    def _time_out(self, record: Record, now: float) -> None:
        self.wake(record, waits.DECIDE_AGAIN, now)

    def _retry_preemption(self, record: Record, now: float) -> None:
        self.wake(record, waits.RETRY_PREEMPTION, now)

    def _head_of(self, queue: str, now: float) -> Record | None:
        new, retry = self._first(queue, Stage.QUEUED), self._first(queue, Stage.WOKEN)
        if not new and not retry:
            del self._lines[queue]
        if new and retry and _seniority(retry) < _seniority(new):
            kept_waiting = now - new.turn.queued_at >= _SECONDS_OF_PATIENCE
            return new if kept_waiting and self._last_served is Stage.WOKEN else retry
        return new or retry

    def _join_line(self, record: Record, wave: int) -> None:
        turn = record.turn
        turn.ticket = Ticket(wave, -turn.rank, not turn.is_hurried, turn.arrival, record.key)
        self._in_line += 1
        lines = self._lines.setdefault(turn.queue, {})
        heapq.heappush(lines.setdefault(turn.stage, []), turn.ticket)

    def _first(self, queue: str, stage: Stage) -> Record | None:
        line = self._lines[queue].get(stage)
        while line:
            if (record := self.records.get(line[0].key)) and record.turn.ticket is line[0]:
                return record
            heapq.heappop(line)
        return None


def first_among_equals(records: Iterable[Record], choose: Choose) -> Record:
    """Of some with one rank: the earliest in the queue that the order chain chooses."""
    heads: dict[str, Record] = {}
    for each in sorted(records, key=_seniority):
        heads.setdefault(each.turn.queue, each)
    return heads[choose(heads) if len(heads) > 1 else next(iter(heads))]


def _seniority(record: Record) -> tuple[int, int]:
    return -record.turn.rank, record.turn.arrival


def _size_key(turn: Turn) -> tuple[Stage, Cause | None]:
    return turn.stage, turn.wait.obstacle.cause if turn.wait else None


def _discard(index: dict[_Key, _Records], key: _Key, record: Record) -> None:
    del index[key][record]
    if not index[key]:
        del index[key]
