"""One resource on a cluster's nodes: a bar for each node, and the free room that is no use."""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import attrs

from karmada_sched.errors import counted
from karmada_sched.member.table.node_columns import NodeColumns
from karmada_sched.model.answers import DeviceCount
from karmada_sched.model.node import Node
from karmada_sched.report.amounts import describe_amount
from karmada_sched.report.pod_sizes import PodSizes

WIDTH, HEIGHT = 480, 44
_MOST_BARS, _WIDEST_BAR = 80, 30


class Room(enum.StrEnum):
    """What has become of some room. Each value is the class that the page draws it with."""

    USED = "used"
    ADDED = "added"
    FREE = "free"
    TOO_SMALL_FOR_SOME = "small"
    TOO_SMALL_FOR_ALL = "tiny"
    CLOSED = "closed"


_NO_USE = {
    Room.TOO_SMALL_FOR_SOME: "too small for the largest pods",
    Room.TOO_SMALL_FOR_ALL: "too small for any pod",
}
_STATE_OF_A_NODE = "node.kubernetes.io/"
_STATES = {"unschedulable": "cordoned", "not-ready": "not ready", "unreachable": "unreachable"}


@attrs.frozen
class _NodeRoom:
    name: str
    size: int
    used: int
    added: int
    free: int
    free_is: Room
    no_use_since: str


@attrs.frozen
class Bar:
    """Where one node is drawn, and what pointing at it shows."""

    left: int
    width: int
    title: str


@attrs.frozen
class NodeMap:
    """It is drawn in a box of `WIDTH` by `HEIGHT`."""

    outlines: Mapping[Room, str]
    """One SVG path for each kind of room, which is far shorter than a shape for each node."""
    bars: Sequence[Bar]
    free: Mapping[Room, int]
    """The free room of all its nodes, drawn or not, by kind."""
    remarks: Sequence[str]


def map_nodes(
    before: NodeColumns,
    after: NodeColumns,
    resource: str,
    pods: PodSizes | None,
    is_closed: bool = False,
) -> NodeMap:
    """Nodes that lack the resource are left out. `is_closed` is about their whole cluster."""
    rooms = []
    for row, taken in enumerate(after.requested(resource).tolist()):
        node = after[row]
        if size := node.allocatable.get(resource, 0):
            old_row = before.row_of(node.name)
            old = set() if old_row is None else set(map(id, before.pods_on(old_row)))
            new = (pod for pod in after.pods_on(row) if id(pod) not in old)
            stays = taken - sum(pod.resources.get(resource, 0) for pod in new)
            rooms.append(_room(node, size, stays, taken, pods, is_closed))
    return _map(rooms, resource)


def map_devices(
    before: Iterable[DeviceCount], after: Iterable[DeviceCount], nodes: NodeColumns, is_closed: bool
) -> NodeMap:
    """The counts are of one kind. Devices that nodes share get a bar of their own."""
    taken_before, rooms = Counter({each.node: each.taken for each in before}), []
    for each in after:
        row = nodes.row_of(each.node)
        node = Node(each.node or "several nodes") if row is None else nodes[row]
        rooms.append(_room(node, each.total, taken_before[each.node], each.taken, None, is_closed))
    return _map(rooms, "devices")


def _map(rooms: Iterable[_NodeRoom], resource: str) -> NodeMap:
    nodes = sorted(rooms, key=_fullest_first)
    free, remarks = dict.fromkeys((Room.FREE, *_NO_USE, Room.CLOSED), 0), []
    of_no_use: dict[str, list[_NodeRoom]] = {}
    for node in nodes:
        free[node.free_is] += node.free
        if node.free and node.no_use_since:
            of_no_use.setdefault(node.no_use_since, []).append(node)
    for words, alike in of_no_use.items():
        amount = describe_amount(resource, sum(node.free for node in alike))
        where = alike[0].name if len(alike) == 1 else counted(len(alike), "node")
        remarks.append(f"{amount} free but {words}, on {where}.")
    drawn = nodes
    if len(nodes) > _MOST_BARS:
        last = len(nodes) - 1
        drawn = [nodes[step * last // (_MOST_BARS - 1)] for step in range(_MOST_BARS)]
        remarks.append(f"Drawn: an even sample of {len(drawn)} of {counted(len(nodes), 'node')}.")
    step = min(WIDTH // max(len(drawn), 1), _WIDEST_BAR)
    width = step - max(step // 8, 1)
    bars = [Bar(index * step, width, _title(each, resource)) for index, each in enumerate(drawn)]
    return NodeMap(_outlines(drawn, bars), bars, free, remarks)


def _room(
    node: Node, size: int, stays: int, taken: int, pods: PodSizes | None, is_closed: bool
) -> _NodeRoom:
    taken = min(taken, size)
    used, free, state = min(stays, taken), size - taken, _bad_state(node)
    free_is = Room.CLOSED if is_closed or state else _judge(free, pods)
    why = state or _NO_USE.get(free_is, "")
    return _NodeRoom(node.name, size, used, taken - used, free, free_is, why)


def _bad_state(node: Node) -> str:
    """Other taints keep a node for some pods, and a member may add their tolerations itself."""
    for taint in node.taints:
        if taint.key.startswith(_STATE_OF_A_NODE) and taint.repels(()):
            state = taint.key.removeprefix(_STATE_OF_A_NODE)
            return _STATES.get(state, f"tainted for {state}")
    return ""


def _judge(free: int, pods: PodSizes | None) -> Room:
    if pods is None or free >= pods.largest:
        return Room.FREE
    return Room.TOO_SMALL_FOR_SOME if free >= pods.smallest else Room.TOO_SMALL_FOR_ALL


def _fullest_first(node: _NodeRoom) -> tuple[bool, int, int]:
    return node.free_is is Room.CLOSED, node.free, -node.used


def _outlines(nodes: Sequence[_NodeRoom], bars: Sequence[Bar]) -> dict[Room, str]:
    outlines: dict[Room, str] = {}
    largest = max((node.size for node in nodes), default=1)
    for node, bar in zip(nodes, bars, strict=True):
        so_far, bottom = 0, HEIGHT
        parts = {Room.USED: node.used, Room.ADDED: node.added, node.free_is: node.free}
        for kind, amount in parts.items():
            so_far += amount
            top = HEIGHT - max(round(HEIGHT * so_far / largest), bool(so_far))
            if top < bottom:
                box = f"M{bar.left} {top}h{bar.width}V{bottom}H{bar.left}z"
                outlines[kind], bottom = outlines.get(kind, "") + box, top
    return outlines


def _title(node: _NodeRoom, resource: str) -> str:
    free, size = (describe_amount(resource, each) for each in (node.free, node.size))
    return f"{free} of {size} free on {node.name}"
