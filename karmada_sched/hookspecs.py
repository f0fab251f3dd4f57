"""Every hook. Each docstring is its contract.

A plugin names only the arguments that it wants, so hooks can gain arguments. Any hook of a
chain may also take:

- ``deadline``: a `Deadline`. Nothing interrupts a plugin, so pass ``deadline.remaining()`` to
  network calls and call ``deadline.check()`` in long loops.
- ``warn``: call it with a sentence to add a warning to the result.
- ``objects``: the `Objects` of the kinds that plugins have declared: those of the control
  plane, and for a node-level hook also those of its member.
- ``now``: in seconds of the epoch. It is virtual in ``plan`` and ``simulate``, and 0 in
  ``schedule`` and ``estimate``.

``None`` always means "no opinion". Raise only for a fault.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from karmada_sched.engine.preemption.trial import Claim, Trial, TrialNodes
    from karmada_sched.member.estimate.packing import Packing, PackingProblem
    from karmada_sched.member.holds.index import Reservations
    from karmada_sched.member.table.node_columns import NodeColumns
    from karmada_sched.model.answers import (
        Constraint,
        DeviceCount,
        Estimate,
        EstimateColumn,
        Later,
        Measure,
        MemberCap,
        Move,
        NodeLimits,
        NodeUsage,
        Refusal,
        Rejection,
        Stranded,
    )
    from karmada_sched.model.binding import Binding, ObjectReference
    from karmada_sched.model.cluster_columns import ClusterColumns
    from karmada_sched.model.columns import BoolArray, IntArray
    from karmada_sched.model.deadline import Deadline
    from karmada_sched.model.federated_quota import FederatedQuota
    from karmada_sched.model.fields import Fields, Manifest, Warn
    from karmada_sched.model.node import Node
    from karmada_sched.model.node_group import NodeGroup
    from karmada_sched.model.objects import ObjectKind, Objects
    from karmada_sched.model.placement import ClusterAffinity
    from karmada_sched.model.projection import FieldNeeds
    from karmada_sched.model.quantity import Quantity
    from karmada_sched.model.reservation import Reservation
    from karmada_sched.model.resource_quota import ResourceQuota
    from karmada_sched.model.workload import Demand, ReplicaRequest, Workload
    from karmada_sched.pipeline.bindings import Bindings
    from karmada_sched.pipeline.candidates import Candidates
    from karmada_sched.pipeline.decision import Decision
    from karmada_sched.pipeline.members import Members
    from karmada_sched.pipeline.obstacle import Cause
    from karmada_sched.pipeline.share import Share

PROJECT = "karmada_sched"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)
"""Marks a method or function as the implementation of the hook with the same name."""


@hookspec
def start_plugin() -> None:
    """Open connections or start threads. Called once, before any other hook.

    An exception stops start-up, or leaves a server's old configuration in force. When a plugin's
    arguments change, the new instance starts while the old one still runs.
    """


@hookspec
def close_plugin() -> None:
    """Release what `start_plugin` took. Called once, after the last use of the plugin."""


@hookspec
def declare_fields(templates: bool) -> FieldNeeds | None:
    """Name the node, pod and template fields that this plugin reads, so that they are kept.

    Called once, before any member is read.

    :param templates: Whether requests will carry their pod template. In the webhook they do not,
        nor with ``--read-templates=false``.
    """


@hookspec
def declare_kinds(templates: bool) -> Iterable[ObjectKind] | None:
    """Name the other kinds of object that this plugin reads through the argument ``objects``.

    Called once, before any is read. The control plane's come from ``-f``, ``--kubeconfig`` or a
    watch, and a member's from its dump or its watch. `Objects.knows` tells unseen from absent.
    When an object changes, the failed bindings whose decisions looked for it are decided again.

    :param templates: As for `declare_fields`.
    """


@hookspec
def interpret_workload(
    manifest: Manifest,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    for_estimate: bool,
    now: float,
) -> Workload | None:
    """Say which pods a manifest will run. The first plugin to answer wins.

    Return ``None`` for kinds that are not yours. An `InputError`, which `manifest` raises for
    a field of the wrong type, is reported as bad input and not as the plugin's fault.

    :param for_estimate: Whether the answer is only for ``estimate`` or ``where``, and becomes no
        binding. A kind that starts its runs on a schedule is then sized as one run.
    """


@hookspec
def amend_workload(
    manifest: Manifest,
    workload: Workload,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Workload | None:
    """Change the pods that an interpreter has found, whatever their kind. New in 0.3.0.

    Part of the interpreter chain. Each plugin is given the workload as the one before it left it.
    Use it to put on the pod templates what only the manifest says, such as its queue.
    """


@hookspec
def override_manifest(
    manifest: Manifest,
    workload: Workload,
    clusters: ClusterColumns,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Mapping[str, dict[str, object]] | None:
    """Give the manifest as it is sent to each cluster, where that differs. The first answer wins.

    New in 0.3.0.

    Part of the interpreter chain. Each version is interpreted, and its clusters count and reserve
    those pods. Give the very same dict to clusters that get the same. After any answer but
    ``None``, you are asked again when a cluster joins or changes.

    :param workload: What the manifest itself has been interpreted as.
    """


@hookspec
def count_running_pods(
    binding: Binding,
    status: Fields,
    placed: int,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    or_pending: bool,
    now: float,
) -> int | None:
    """Say how many of a workload's pods on one cluster run or have run. The first answer wins.

    Part of the interpreter chain. The scheduler releases the room that it reserved for those
    pods; without an answer, the reservation stays until it expires.

    :param status: The cluster's entry in the binding's ``status.aggregatedStatus[].status``.
    :param placed: How many pods the cluster was given. Return it to mean all of them.
    :param or_pending: Whether pods that exist but may lack a node can be counted too. That is so
        where the cluster's pods are not followed, since its summary includes pending ones.
    """


@hookspec
def count_finished_pods(
    binding: Binding,
    status: Fields,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    placed: int,
    now: float,
) -> int | None:
    """Say how many of a workload's replicas on one cluster have ended. The first answer wins.

    Part of the interpreter chain. A member no longer shows those pods, so without an answer they
    would be awaited again. Answer `placed` only once it is over for good: it is then never evicted,
    moved or placed again.

    :param status: As for `count_running_pods`, or else the status of the workload itself.
    :param placed: Likewise.
    """


@hookspec
def rank_binding(
    binding: Binding, deadline: Deadline, warn: Warn, objects: Objects, now: float
) -> int | None:
    """Give a binding its rank in line: the highest goes first. The first answer wins, or else 0.

    Called whenever it joins the line. No binding takes room before each waiting one of a higher
    rank that could use it has been tried.
    """


@hookspec
def name_queue(
    binding: Binding, deadline: Deadline, warn: Warn, objects: Objects, now: float
) -> str | None:
    """Say which queue a binding is in, such as its team's. The first answer wins.

    Within a queue, bindings go by rank and then by arrival. Those with no answer share the queue
    whose name is empty.
    """


@hookspec
def choose_queue(
    heads: Mapping[str, Binding],
    bindings: Bindings,
    clusters: ClusterColumns,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    members: Members,
    memory: str,
    now: float,
) -> str | None:
    """Say which queue's head goes next. The first answer wins, or else the oldest head does.

    Called only when the heads of several queues have the highest rank. It may be called several
    times for one placement, or once for several turns, so do not count its calls.

    :param heads: By the name of their queue, the oldest first.
    :param memory: This plugin's last answer to `keep_memory`.
    """


@hookspec
def keep_memory(
    memory: str,
    bindings: Bindings,
    clusters: ClusterColumns,
    members: Members,
    now: float,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
) -> str | None:
    """Bring up to date what this plugin remembers of the past, as a short text. New in 0.3.0.

    Part of the order chain. Called after bindings have changed. The leader stores a new answer
    within a minute, and the next leader goes on from it.

    :param memory: The last answer; empty at first.
    """


@hookspec
def hold_binding(
    binding: Binding,
    bindings: Bindings,
    now: float,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
) -> Later | None:
    """Hold a decision back, as until somebody approves it. The first to answer wins.

    Called before the filters. The binding keeps its old placement, and its condition gets the
    reason ``Waiting`` and your message. It is decided again after `Later.seconds`, and as soon as
    it changes, or one of the `objects` that you have looked for does.
    """


@hookspec
def filter_clusters(
    binding: Binding,
    clusters: ClusterColumns,
    affinity: ClusterAffinity | None,
    bindings: Bindings,
    reservations: Reservations,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Mapping[str, str] | Refusal | Iterable[Refusal] | None:
    """Refuse clusters: as reasons by cluster name, or as masks. Any refusal drops a cluster.

    Called once for each ordered affinity that is tried.

    :param affinity: The binding's affinity, or the ordered one being tried.
    :param bindings: The other bindings, and where they are.
    """


@hookspec
def estimate_capacity(
    demand: Demand,
    clusters: ClusterColumns,
    members: Members,
    lower: Callable[[], Mapping[str, Estimate]],
    with_nodes: Callable[[str, Iterable[Node]], Estimate | None],
    reservations: Reservations,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    binding: Binding | None,
    labels: Mapping[str, str],
    now: float,
) -> Mapping[str, int | Estimate | Exception | None] | EstimateColumn | None:
    """Say how many more units of `demand` fit on each cluster.

    For each cluster the highest priority that answers wins, and equal priorities take their
    minimum. A cluster that is left out, ``None`` or an exception goes on to the lower
    priorities; so do all of them if the hook raises. Failures show in the result. Where an
    estimator that the profile marks as ``required`` fails, there is no room instead.

    :param clusters: Those that no higher priority has answered.
    :param members: The nodes and estimator servers of the clusters that have them.
    :param lower: Call it for the lower priorities' answers, to adjust them. Reservations are
        already taken off those, and so are not taken off yours again.
    :param with_nodes: Call it with a cluster's name and nodes that it does not have, to learn
        how many more units those would add. The node-level plugins do the counting, net of
        reservations. Unless the cluster's own nodes are in this process, they see only the
        new nodes, and every reservation is put on those.
    :param binding: The one that the estimate is for; ``None`` in an estimator server.
    :param labels: Those of its workload. If that was not given or cannot be read, the result has
        a warning, and a required estimator counts as failed. An estimator server gets labels from
        our scheduler only, and is given those of reservations only if an estimator there has
        this argument.
    """


@hookspec
def limit_capacity(
    clusters: ClusterColumns,
    demand: Demand,
    used: Callable[[str], Mapping[str, int]],
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Mapping[str, Mapping[str, int | str | Quantity] | Exception | None] | None:
    """Say what is still free under an outside limit, by cluster and resource. New in 0.3.0.

    Part of the estimator chain, but it has no priority: it is a ceiling over every estimator and
    over growth, and the lowest wins. It takes nothing away that is placed. What you leave out has
    no limit, and clusters that you were not asked about are passed over. A number is a plain
    amount, so cpu is in millicores; text such as ``"64Gi"`` is a quantity.

    **A constant is not a cap**: in a server, ``{"aws": {"nvidia.com/gpu": 16}}`` offers 16 more
    each time that pods have started. For a cap, take off what is `used`.

    Answer for the real present. The scheduler takes off the room that it has reserved there, and
    allows for the pods that start or end in a trial, a plan or a simulation. A server asks again
    within 10 seconds for a binding that the limit keeps waiting. A simulation does so whenever
    pods end and, if you take ``now``, every 5 minutes.

    A cluster whose answer is an exception has no room, and if the hook raises, none has.

    :param demand: The pods in question. Answer ``None`` early if they need nothing that you limit.
        All workloads on a cluster share its limit.
    :param used: Call it with a cluster's name for what all the pods there request, by resource,
        without the reserved room. Take that off a fixed allowance.
    """


@hookspec
def count_stuck_replicas(
    resource: ObjectReference,
    clusters: ClusterColumns,
    threshold: float,
    members: Members,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Mapping[str, int | Exception | None] | None:
    """Say how many replicas of `resource` have been unschedulable on each cluster.

    Part of the estimator chain: answers combine as for `estimate_capacity`.

    :param threshold: Count only those that have waited longer than this many seconds.
    """


@hookspec
def score_clusters(
    binding: Binding,
    clusters: ClusterColumns,
    free: IntArray,
    bindings: Bindings,
    reservations: Reservations,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Mapping[str, float] | IntArray | None:
    """Score clusters from 0 to 100, by name or as a column. Those left out score 0.

    Scores are multiplied by their configured weights and added up.

    :param clusters: Those that passed the filters.
    :param free: How many more replicas or sets fit on each.
    """


@hookspec
def select_clusters(
    binding: Binding,
    candidates: Candidates,
    assign: Callable[[Candidates], Mapping[str, int] | Rejection],
    reservations: Reservations,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Candidates | Sequence[str] | Rejection | None:
    """Choose the clusters that may get the workload. The first plugin to answer wins.

    :param candidates: The clusters that passed the filters, best first.
    :param assign: Runs the assign chain on a trial selection, to see what would come of it.
    """


@hookspec
def assign_replicas(
    binding: Binding,
    candidates: Candidates,
    reservations: Reservations,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    lower: Callable[[Candidates], Mapping[str, int] | Rejection],
    now: float,
) -> Mapping[str, int] | Rejection | None:
    """Give replicas to the selected clusters, by name. The first plugin to answer wins.

    If ``binding.is_divided`` the counts must add up to ``binding.replicas``. Otherwise each
    cluster that is to get a copy has the count ``binding.replicas``, which may be 0.
    It may be called several times for one decision, so it must change nothing.

    ``apportion(amount, weights, ties, floors=None, caps=None)`` divides by Webster's method, as
    Karmada does. It takes and gives arrays. Of equals, the lowest of ``ties`` goes first:
    ``clusters.name_order`` times ``binding.tie_direction`` gives Karmada's order.

    :param lower: Call it with any of the candidates for the answer of the plugins after yours.
    """


@hookspec
def check_quota(
    binding: Binding,
    previous: Binding | None,
    quotas: Sequence[FederatedQuota],
    clusters: ClusterColumns,
    bindings: Bindings,
    reservations: Reservations,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    members: Members,
    now: float,
) -> Rejection | None:
    """Refuse a placement that a quota forbids. Any refusal keeps the old placement.

    The scheduler asks before it writes a placement. The webhook asks about any write that it
    is sent, and has no reservations.

    :param binding: The binding with its new `targets`.
    :param previous: The binding as it is stored; ``None`` while it is being created.
    :param quotas: The namespace's FederatedResourceQuotas, before this change.
    :param clusters: All clusters.
    :param bindings: All bindings as they are stored.
    """


@hookspec
def cap_clusters(
    demand: Demand,
    quotas: Sequence[FederatedQuota],
    clusters: ClusterColumns,
    placed: Callable[[str], Sequence[Demand]],
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    admitted: Callable[[str, Sequence[Demand]], Sequence[Demand] | None],
    now: float,
) -> Mapping[str, MemberCap] | None:
    """Cap how many more units a namespace may have on some clusters. The lowest cap wins.

    New in 0.3.0.

    Part of the quota chain, and called only for a namespace that has `quotas`. A cap holds over
    every estimator and over growth. It takes nothing away that is placed already.

    :param placed: Call it with a cluster's name for the pods of each of the namespace's bindings
        there, also those that do not run yet.
    :param admitted: Call it with a cluster's name and demands for those pods after `admit_pod`.
        It gives ``None`` unless that member is in this process or behind our estimator server,
        from which come new sizes but no new template.
    """


@hookspec
def make_room(
    binding: Binding,
    cause: Cause,
    waited: float,
    has_claim: bool,
    trial: Trial,
    offered: Callable[[str], Sequence[Share]],
    bindings: Bindings,
    now: float,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    objection: Callable[[Sequence[Share]], str | None],
    clusters: ClusterColumns,
) -> Claim | Later | None:
    """Claim room for a binding that lacks room or quota, and name victims. The first `Claim` wins.

    A claim holds its room and quota against equal and lower priorities, until the binding is
    placed or the claim expires. It is stored before any victim is evicted. Called after each such
    failure, and now and then while room comes free, but not while victims are being evicted.
    `Later` has you asked again after its seconds or, without any, when another claim ends.
    ``schedule`` does not call it, and it must change nothing.

    :param waited: For how many seconds the binding has been failing.
    :param has_claim: Whether it has one without victims, which stays unless you give another.
    :param trial: Shows what is placed where, and decides as if some of that were gone.
    :param offered: Call it with a cluster's name for the answers of `offer_victims`.
    :param objection: Call it with victims for what `protect_victims` has against their going
        together. A claim that it objects to is refused.
    """


@hookspec
def offer_victims(
    binding: Binding,
    shares: Callable[[], Sequence[Share]],
    nodes: Callable[[], TrialNodes | None],
    bindings: Bindings,
    clusters: ClusterColumns,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    members: Members,
    now: float,
) -> Iterable[Share] | None:
    """Name shares that a binding may take although their priority is no lower. All answers count.

    Part of the room chain. It evicts nobody by itself: a `make_room` plugin chooses among them.

    :param shares: Call it for what is placed on the cluster in question.
    :param nodes: Call it for that cluster's nodes.
    :param bindings: Without what is being evicted already.
    """


@hookspec
def protect_victims(
    binding: Binding,
    cluster: str,
    shares: Callable[[], Sequence[Share]],
    preempted: Callable[[], Sequence[Share]],
    bindings: Bindings,
    clusters: ClusterColumns,
    members: Members,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Callable[[Sequence[Share]], str | None] | None:
    """Limit what a binding may evict from one cluster. All answers count. New in 0.3.0.

    Part of the room chain. Answer with a function that is given victims, and names what protects
    them from going together, such as "a budget", or gives ``None``. It is called often.

    :param shares: As for `offer_victims`.
    :param bindings: Likewise.
    :param preempted: Call it for what victims are about to lose there, or have lost and lack.
    """


@hookspec
def review_placement(
    binding: Binding,
    previous: Binding,
    clusters: ClusterColumns,
    bindings: Bindings,
    steady_since: Mapping[str, float],
    moves_under_way: int,
    trial: Callable[..., Decision],
    now: float,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
) -> Move | Later | None:
    """Move a binding that is placed. The first `Move` wins.

    The scheduler calls it when it has nothing else to do: at its start, after the binding or a
    cluster has changed, and after `Later.seconds`. It checks a move's quota, but not its room.

    :param previous: The binding at its last review that gave no `Move`.
    :param steady_since: When each cluster's readiness or taints last changed, or else when the
        scheduler first saw it.
    :param moves_under_way: How many bindings are on their old and their new clusters at once.
    :param trial: Call it for the decision that would be made now. It takes ``avoiding``, the
        names of clusters to leave out, and ``from_scratch``, as for ``rescheduleTriggeredAt``.
    """


@hookspec
def review_stuck_pods(
    binding: Binding,
    running: Mapping[str, int],
    stuck: Callable[[], Mapping[str, int]],
    trial: Callable[..., Decision],
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Move | None:
    """Move a binding of which some pods do not run. The first to answer wins.

    Part of the review chain, but it is the descheduler that calls it, once in each round. Of the
    `Move`, only the clusters, the message and the affinity count.

    :param running: How many of its pods run on each of its clusters.
    :param stuck: Call it to learn how many have found no node for ``--unschedulable-threshold``.
    :param trial: As for `review_placement`.
    """


@hookspec
def review_stranded(
    binding: Binding,
    stranded: Mapping[str, Stranded],
    trial: Callable[..., Decision],
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Move | Later | None:
    """Rescue a binding whose pods have not started. The first `Move` wins. New in 0.3.0.

    Part of the review chain. The scheduler calls it after ``--stranded-after``, or at once if a new
    template cannot run where the old one does, and again when room may have come. The message of a
    `Later` follows "It stays, since" in the event.

    :param stranded: By cluster.
    :param trial: As for `review_placement`. It also takes ``keeping``: by cluster, how many
        replicas stay. Those clusters get no more, and one that keeps none is left out.
    """


@hookspec
def observe_decision(
    decision: Decision, now: float, deadline: Deadline, warn: Warn, objects: Objects
) -> None:
    """Take note of a decision, good or bad, once it is settled and just before it is written.

    It is never called for a trial. An exception is logged, and changes nothing.
    """


@hookspec
def measure(
    bindings: Bindings,
    clusters: ClusterColumns,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    members: Members,
    now: float,
) -> Iterable[Measure] | None:
    """Give values for the scheduler's ``/metrics``. The leader asks every few seconds.

    Part of the observer chain.
    """


@hookspec
def admit_pod(
    request: ReplicaRequest,
    namespace: str,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> ReplicaRequest | Rejection | None:
    """Change or refuse a pod as the member's API server would, before any node is looked at.

    Called for each component of an estimate or a reservation. Each plugin is given the request as
    the one before it left it. After a `Rejection`, nothing of that workload fits on the member.
    """


@hookspec
def filter_nodes(
    request: ReplicaRequest,
    nodes: NodeColumns,
    demand: Demand,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Mapping[str, str] | Refusal | Iterable[Refusal] | None:
    """Refuse nodes for one kind of pod: as masks, or as reasons by node name.

    Called once for each component of an estimate. Any refusal drops a node.
    """


@hookspec
def limit_nodes(
    request: ReplicaRequest,
    nodes: NodeColumns,
    demand: Demand,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> NodeUsage | NodeLimits | None:
    """Say what one replica consumes, or how many more each node can take.

    Called once for each component of an estimate. For each node the lowest answer wins, and
    a full node is a zero. Components share one plugin's `NodeLimits` in proportion: where it
    allows 4 of one kind or 2 of another, 2 of the first leave room for 1 of the second.
    """


@hookspec
def constrain_pods(
    demand: Demand,
    nodes: NodeColumns,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Constraint | list[NodeLimits] | None:
    """Give packers the rules that hold between pods. All constraints must allow a node.

    Called once for each packing attempt, so return fresh state each time. With any
    `Constraint`, pods are placed one at a time. Where the rules come down to a count for each
    node, return one `NodeLimits` for each component instead, which is far quicker. They are
    shared as in `limit_nodes`, and a count of ``2**31 - 1`` or more is no limit.
    """


@hookspec
def arrange_sets(
    demand: Demand,
    problem: PackingProblem,
    pack: Callable[[PackingProblem], Packing],
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Packing | None:
    """Pack under a rule that binds whole groups of pods, such as "all in one rack".

    Part of the constraint chain. It is asked before the packers, and only for a demand that has
    `constraints`. The first to answer wins, and is checked as in `pack_sets`.

    :param pack: Runs the packer chain on a problem that you derive, such as one rack's.
    """


@hookspec
def claim_constraints(
    demand: Demand,
    nodes: NodeColumns,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Iterable[str] | None:
    """Name those of ``demand.constraints`` that this plugin's node-level hooks account for.

    Part of the constraint chain, and called only for a demand that has some. An estimate names
    each one that no plugin claims as unmodelled.
    """


@hookspec
def claim_resources(
    demand: Demand,
    nodes: NodeColumns,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Mapping[str, BoolArray] | None:
    """Name the resources that your `constrain_pods` counts, each with a mask of the nodes.

    New in 0.3.0.

    There, what a node has allocatable of the resource is no limit. Part of the constraint chain,
    and called only if some plugin has answered `constrain_pods`.
    """


@hookspec
def count_devices(
    nodes: NodeColumns, deadline: Deadline, warn: Warn, objects: Objects, now: float
) -> Sequence[DeviceCount] | None:
    """Count a member's devices that are no resources of its nodes, for the report to draw.

    New in 0.3.0.

    Part of the constraint chain. It changes no decision.
    """


@hookspec
def pack_sets(
    problem: PackingProblem,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    now: float,
) -> Packing | None:
    """Place as many whole sets as fit, up to ``problem.limit``. The first to answer wins.

    Place pods through ``problem.start()``, which knows the limits and the constraints. The
    placement is checked against the nodes' room.
    """


@hookspec
def cap_member(
    demand: Demand,
    quotas: Sequence[ResourceQuota],
    reserved: Sequence[Reservation],
    nodes: NodeColumns,
    deadline: Deadline,
    warn: Warn,
    objects: Objects,
    room_for: Callable[[ReplicaRequest], int],
    now: float,
) -> MemberCap | None:
    """Cap a member's count, whatever its nodes can take. The lowest cap wins.

    :param quotas: The member's ResourceQuotas in the demand's namespace.
    :param reserved: What is on its way to this member, in any namespace.
    :param room_for: Call it with a request for how many such pods `nodes` take, by all rules but
        those that place pods one at a time.
    """


@hookspec
def node_groups(
    member: str, nodes: NodeColumns, deadline: Deadline, now: float, warn: Warn, objects: Objects
) -> Iterable[NodeGroup] | None:
    """Say what a member's autoscaler may add. All answers count; for one name, the first does.

    New in 0.3.0.

    New nodes are counted by the same plugins as real ones, and what fits on them is growth. Called
    for each estimate, where the member's nodes are: in this process or in its estimator server.
    A fault is a warning: that member then has only its idle room, and nothing is preempted there.
    A server notices a new answer within 5 minutes.

    :param member: The name of its cluster.
    """
