"""`Wait`: why a binding waits, which topics wake it, and until when.

To add a reason to wait, give it a `Cause`, have `Wait.topics` subscribe to a `Topic`, and publish
that topic where the state changes. The queue, the timers and the metrics need no change.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import NamedTuple

import attrs

from karmada_sched.model.binding import Binding
from karmada_sched.model.columns import IntArray
from karmada_sched.model.fields import EMPTY
from karmada_sched.pipeline.bindings import peer_groups
from karmada_sched.pipeline.obstacle import Cause, Obstacle


class Topic(NamedTuple):
    """Something that has happened, and may end a wait."""

    kind: str
    name: Hashable = ""


# These have a name.
BINDING = "binding"
"""By key: its real size has changed, or what of it runs or has finished."""
MARKS = "marks"
"""By key: its labels or annotations have changed, as when somebody approves it."""
OBJECT = "object"
"""By read: an object that plugins have looked for has changed."""
GROUP = "group"
"""By group: a binding of that affinity or anti-affinity group has moved."""
QUOTA = "quota"
"""By namespace: there may be more quota."""
STORED_QUOTA = "stored quota"
"""By namespace: a FederatedResourceQuota itself shows more, which is what the webhook goes by."""

DECIDE_AGAIN = Topic("decide again")
"""Its time has run out, or its claim is void. It gets a whole decision, with no precheck."""
PASSED_OVER = Topic("passed over")
"""It fits, and has only stood back for a higher priority."""
CLUSTER = Topic("cluster")
"""A cluster that concerns it has changed. Affinities select those, so it wakes bindings itself."""
RECONFIGURED = Topic("reconfigured")
"""The plugins are others now, or have other arguments. That wakes everybody."""
ROOM = Topic("room")
"""Room may have come. The precheck works out for whom, and wakes them itself."""
RETRY_PREEMPTION = Topic("retry preemption")
"""The plugins that make room may have something new to offer."""
CLAIM_ENDED = Topic("claim ended")
OLD_PODS = Topic("old pods")
"""A member shows that the pods which it had there have ended."""
ANY_CHANGE = Topic("any change")
ANY_QUOTA = Topic(QUOTA, None)
"""Both stand in for a back-off where there is none, as in a simulation."""

_ONLY_HINTS = frozenset(
    (QUOTA, STORED_QUOTA, DECIDE_AGAIN.kind, ROOM.kind, RETRY_PREEMPTION.kind, CLAIM_ENDED.kind)
)


@attrs.define(eq=False)
class Wait:
    """One failed binding's wait."""

    obstacle: Obstacle
    until: float
    """When it is decided again in any case."""
    looked_at: int = 0
    """How many gains of room there had been when it was last found not to fit."""
    has_backoff: bool = True
    """Whether `until` is soon, if its obstacle can pass without an event."""
    follows_failed_write: bool = False
    """If so, other bindings do not wake it. Two whose writes fail would take turns for ever."""
    retry_preemption_from: float = math.inf
    """From when on freed room is a reason to ask the plugins that make room again."""
    behind_claims: tuple[str, ...] = ()
    """Those of these plugins that let another binding's claim go first."""
    no_claim: Mapping[str, str] = EMPTY
    """What each of them has answered in place of a claim; an empty text for no answer."""
    woken_by: set[Topic] = attrs.field(factory=set)
    subscribed: Collection[Topic] = ()
    """Its `topics`, as the queue has indexed them."""
    latest: list[IntArray] = attrs.field(init=False)
    """For each of the obstacle's shortages, the newest counts that are known."""

    def __attrs_post_init__(self) -> None:
        self.latest = [each.counts.copy() for each in self.obstacle.shortages]

    def topics(self, binding: Binding) -> Iterator[Topic]:
        """The topics that wake a binding from this wait."""
        obstacle, cause = self.obstacle, self.obstacle.cause
        backs_off = cause is Cause.FAULT or self.follows_failed_write
        yield Topic(BINDING, binding.key)
        yield from (Topic(OBJECT, read) for read in obstacle.objects_read)
        if not backs_off:
            yield from (Topic(GROUP, group) for group in peer_groups(binding))
        if cause is Cause.QUOTA:
            yield Topic(STORED_QUOTA if backs_off else QUOTA, binding.namespace)
        if cause is Cause.PLUGIN:
            yield Topic(MARKS, binding.key)
        if cause is Cause.OLD_PODS:
            yield OLD_PODS
        if obstacle.may_pass_unseen and not self.has_backoff:
            yield ANY_QUOTA if cause is Cause.QUOTA else ANY_CHANGE
        if self.retry_preemption_from < math.inf:
            yield RETRY_PREEMPTION
        if self.behind_claims:
            yield CLAIM_ENDED

    @property
    def needs_a_decision(self) -> bool:
        """Whether something has happened that no precheck can judge."""
        return any(each.kind not in _ONLY_HINTS for each in self.woken_by)

    @property
    def quota_hints(self) -> set[Topic]:
        """Those of `woken_by` that say that there may be more quota."""
        return {each for each in self.woken_by if each.kind in (QUOTA, STORED_QUOTA)}
