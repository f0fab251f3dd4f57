"""Checks on what score, select and assign plugins answer."""

from collections.abc import Iterable, Mapping

import attrs
import numpy as np

from karmada_sched.errors import counted
from karmada_sched.framework.checks import check_count, check_counts, check_row, unexpected
from karmada_sched.framework.profile import BadAnswerError
from karmada_sched.model.answers import Rejection
from karmada_sched.model.binding import Binding
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.columns import IntArray
from karmada_sched.pipeline.candidates import Candidates


def check_scores(answer: object, clusters: ClusterColumns) -> IntArray:
    """A score from 0 to 100 for each cluster, rounded to a whole number."""
    if isinstance(answer, Mapping):
        scores = np.zeros(len(clusters))
        for name, score in answer.items():
            scores[check_row(name, clusters)] = score or 0
    else:
        scores = np.asarray(answer)
        if scores.shape != (len(clusters),) or scores.dtype.kind not in "iuf":
            raise unexpected(
                answer, f"scores by cluster name, or {counted(len(clusters), 'number')}"
            )
    if (wrong := ~((scores >= 0) & (scores <= 100))).any():
        row = int(wrong.argmax())
        raise BadAnswerError(f"scored {clusters.names[row]} {scores[row]:g}, outside 0 to 100")
    rounded: IntArray = np.rint(scores).astype(np.int64)
    return rounded


def check_selection(answer: object, candidates: Candidates) -> Candidates | Rejection:
    """At least one of the candidates, each at most once."""
    if isinstance(answer, Rejection):
        return _check_rejection(answer)
    if answer is candidates:
        return candidates
    names = answer.names if isinstance(answer, Candidates) else answer
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise unexpected(answer, "cluster names, Candidates or a Rejection")
    rows = [check_row(name, candidates.clusters) for name in names]
    if len(set(rows)) < len(rows):
        raise BadAnswerError("selected a cluster twice")
    if not rows:
        raise BadAnswerError("selected no cluster; answer with a Rejection that says why")
    if not isinstance(answer, Candidates):
        return candidates.take(rows)
    return attrs.evolve(candidates.take(rows), minimum=check_counts(answer.minimum, (len(rows),)))


def check_shares(
    answer: object, binding: Binding, selected: Candidates
) -> Mapping[str, int] | Rejection:
    """Counts for selected clusters that amount to what the binding asks for."""
    if isinstance(answer, Rejection):
        return _check_rejection(answer)
    if not isinstance(answer, Mapping):
        raise unexpected(answer, "replicas by cluster name, or a Rejection")
    shares = {}
    for name, count in answer.items():
        check_row(name, selected.clusters)
        shares[name] = check_count(count)
    wanted = binding.replicas
    if binding.is_divided:
        if (total := sum(shares.values())) != wanted:
            raise BadAnswerError(f"gave shares that add up to {total}, not {wanted}")
    elif odd := set(shares.values()) - {0, wanted}:
        raise BadAnswerError(
            f"gave a cluster {counted(min(odd), 'replica')}, but each copy has {wanted}"
        )
    elif not any(count == wanted for count in shares.values()):
        raise BadAnswerError("gave no cluster a copy; answer with a Rejection that says why")
    return shares


def _check_rejection(rejection: Rejection) -> Rejection:
    if rejection.lacking is None:
        return rejection
    return attrs.evolve(rejection, lacking=check_count(rejection.lacking))
