"""Why each binding went where it did, for whoever asks afterwards."""

import logging

import attrs

from karmada_sched import Decision, hookimpl

_log = logging.getLogger("karmada_sched.decisions")
_LONGEST_OUTCOME = 1000


@attrs.frozen(eq=False)
class DecisionLog:
    """Logs each decision with the best clusters' room and scores, and the filters' refusals."""

    clusters: int = attrs.field(
        default=5, validator=[attrs.validators.ge(1), attrs.validators.le(50)]
    )
    """How many clusters, and how many refusals, a line names."""

    @hookimpl
    def observe_decision(self, decision: Decision) -> None:
        if _log.isEnabledFor(logging.INFO):
            outline = decision.outline(self.clusters)
            _log.info("decided %.*s%s", _LONGEST_OUTCOME, decision, outline and f" [{outline}]")
