"""A failed decision in words, short enough for a condition."""

import re
from collections.abc import Sequence

from karmada_sched.engine.annotations import StoredClaim
from karmada_sched.engine.stored import StoredBinding
from karmada_sched.errors import PluginError, counted, first_few
from karmada_sched.pipeline.decision import Decision, Reason
from karmada_sched.pipeline.pipeline import Pipeline
from karmada_sched.pipeline.wording import describe_cluster

_FIGURE = re.compile(r"(?<![\w.-])\d(?:[.,]?\w)*")  # not the digits of a name
_FIRST_CLUSTER = re.compile(r" \[(?=[^ :]+: (?:refused,|room for) )")
_LONGEST = 4000
_LONGEST_FOR_ONE_CLUSTER = 400
_MOST_CLUSTERS = 20
_SHIPPED_ANYWAY = (
    "The member still receives the grown template, so its added pods may stay Pending; "
    "their room stays reserved."
)


def explain_failure(
    pipeline: Pipeline, decision: Decision, clusters: int, remarks: Sequence[str] = ()
) -> str:
    """The cause and the `remarks`, and then the best of `clusters` clusters one by one."""
    if any(decision.binding.missing_on(target) for target in decision.targets):
        remarks = [_SHIPPED_ANYWAY, *remarks]
    headline = _headline(decision)
    parts = [f"{headline.removesuffix('.')}.", *remarks] if remarks else [headline]
    try:
        return pipeline.ask(lambda: _explain(decision, clusters, parts))
    except PluginError:  # an estimator puts its reasons into words only now
        return " ".join(parts)


def split_explanation(message: str) -> tuple[str, list[str]]:
    """The reverse, for a stored condition: the cause and remarks, and the clusters' lines."""
    start = _FIRST_CLUSTER.search(message) if message.endswith("]") else None
    if start is None:
        return message, []
    return message[: start.start()], message[start.end() : -1].split(" | ")


def remarks_on(stored: StoredBinding, claim: StoredClaim | None) -> list[str]:
    """Whom a binding that waits has made way for, and what is held for it."""
    remarks = []
    if (mark := stored.preempted) and stored.observed_generation <= mark.generation:
        remarks.append(f"It was preempted from {mark.cluster} by {mark.by}.")
    if claim:
        where = first_few([each.name for each in claim.clusters])
        victims = first_few([each.binding for each in claim.victims])
        remarks.append(f"Room is held for it on {where}{victims and f', by preempting {victims}'}.")
    return remarks


def is_explained_by(message: str, decision: Decision) -> bool:
    """Whether a stored message gives the cause that `decision` has."""
    return _FIGURE.sub("", message).startswith(_gist(decision))


def gist_of(decision: Decision) -> str:
    """A failure without its figures, which drift. Writing them again helps nobody."""
    return f"{decision.reason}: {_gist(decision)}"


def _gist(decision: Decision) -> str:
    return _FIGURE.sub("", _headline(decision)).removesuffix(".")


def _headline(decision: Decision) -> str:
    return _clip(decision.message, _LONGEST // 2)


def _explain(decision: Decision, clusters: int, parts: Sequence[str]) -> str:
    if decision.reason is Reason.QUOTA_EXCEEDED:
        return " ".join(parts)
    lines: list[str] = []
    room = _LONGEST - sum(map(len, parts)) - 100
    for report in decision.iter_reports():
        if not (report.refused_by or report.estimate):
            continue
        line = f"{report.name}: {describe_cluster(report, scores=False)}"
        line = _clip(line, _LONGEST_FOR_ONE_CLUSTER)
        if (room := room - len(line) - 3) < 0 or len(lines) == _MOST_CLUSTERS:
            lines.append(f"and {counted(clusters - len(lines), 'more cluster')}")
            break
        lines.append(line)
    return " ".join([*parts, f"[{' | '.join(lines)}]"] if lines else parts)


def _clip(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
