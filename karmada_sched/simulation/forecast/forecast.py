"""From the present to a forecast for each binding at the head of the queue."""

from __future__ import annotations

from collections.abc import Callable

from karmada_sched.engine.events import ForecastsMade
from karmada_sched.engine.state.record import Record
from karmada_sched.errors import first_few
from karmada_sched.model.duration import describe_duration
from karmada_sched.simulation.forecast.future import Future
from karmada_sched.simulation.forecast.holders import Holders
from karmada_sched.simulation.forecast.plugins import plugins_in_the_way
from karmada_sched.simulation.forecast.present import Present
from karmada_sched.simulation.forecast.resuming import OutOfTimeError, ResumedPlayback
from karmada_sched.simulation.forecast.run_times import is_at_work

_UNEXPLAINED = (
    "It would fit by the figures that a forecast has, such as a cluster's summary, "
    "so they cannot tell when it really will."
)


def forecast(present: Present, may_go_on: Callable[[], bool] = lambda: True) -> ForecastsMade:
    """`may_go_on` is as for `ResumedPlayback`. Once it says no, this gives what it has."""
    records: dict[str, Record] = {}
    for record in present.records():
        if not may_go_on():
            return ForecastsMade(present.now)
        if record.key in present.waiting or (record.sized.demand and is_at_work(record)):
            records[record.key] = record
    found: dict[str, float | str]
    if names := plugins_in_the_way(present.pipeline.registry):
        subject = "plugin {} does" if len(names) == 1 else "plugins {} do"
        why = f"The {subject.format(first_few(names))} not allow forecasts."
        found = dict.fromkeys(present.waiting, why)
    elif present.is_worth_playing:
        found = _by_playing(present, records, may_go_on)
    else:
        holders = Holders(records.values(), present.clusters)
        found = {
            key: holders.describe_wait(records[key], obstacle)
            for key, obstacle in present.waiting.items()
            if obstacle and may_go_on()
        }
    return ForecastsMade(present.now, [(records[key].stored, found[key]) for key in found])


def _by_playing(
    present: Present, records: dict[str, Record], may_go_on: Callable[[], bool]
) -> dict[str, float | str]:
    """By binding, its start, or else why it has none."""
    try:
        playback = ResumedPlayback(present, records, may_go_on)
        future = Future(playback, present, records)
    except OutOfTimeError:
        return dict.fromkeys(present.waiting, "The scheduler has had too little time to forecast.")
    is_complete = future.play()
    found: dict[str, float | str] = {**future.starts}
    found |= dict.fromkeys(future.unexplained, _UNEXPLAINED)
    if not is_complete:
        if (reach := playback.now - present.now) > 0:
            why = f"The forecast reaches {describe_duration(reach)} ahead, and it starts no sooner."
            found |= dict.fromkeys(future.waiting, why)
        return found
    left = playback.engine.state.records
    holders = Holders(left.values(), present.clusters)
    for key in future.waiting:
        if wait := left[key].turn.wait:
            found[key] = holders.describe_wait(left[key], wait.obstacle)
    return found
