"""Our own call beside Karmada's: one question about many clusters, with pod templates.

It is a gRPC method whose messages are JSON. Karmada's estimator does not have it, and is then
asked in its own way. A caller tries ours first, and again once a minute if it was lacking.

The server's `Wishes` say what its plugins have declared, and the caller sends only that: parts of
the pod template, the workload's labels, and objects of the control plane. Reservations and objects
are sent as changes; `mirror` says how. A question may also name pods that are to count as gone, for
a trial, or ask for pods' sizes after admission.

The reply has each cluster's count, what limits it and what is not modelled, or else why there is no
count. The server's warnings and its estimators' failures become those of the caller's decision.
"""

from __future__ import annotations

import functools
import zlib
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, TypeVar

import attrs
import msgspec

from karmada_sched.errors import InputError
from karmada_sched.model.fields import Fields
from karmada_sched.model.projection import field_tree, project
from karmada_sched.model.quantity import INT32_MAX
from karmada_sched.model.reservation import Departure
from karmada_sched.model.resources import format_resources
from karmada_sched.model.selectors import LabelSelector, Requirement
from karmada_sched.model.workload import Component, Demand, ReplicaRequest, Unit

SERVICE = "karmada_sched.v1.Members"
METHOD = "Estimate"
_NEVER_SENT = ("env", "envFrom", "kubectl.kubernetes.io/last-applied-configuration")
_Count = Annotated[int, msgspec.Meta(ge=0, le=INT32_MAX)]
_Message = TypeVar("_Message")


class _Struct(msgspec.Struct, rename="camel", omit_defaults=True, frozen=True):
    pass


class _Pods(_Struct, frozen=True):
    name: str
    replicas: _Count
    requirements: dict[str, Any]
    """As in a binding's ``replicaRequirements``."""
    limits: dict[str, str] = {}
    constraints: frozenset[str] = frozenset()
    template: dict[str, Any] | None = None


class _Demand(_Struct, frozen=True):
    components: list[_Pods]
    unit: Unit
    namespace: str


class WantedKind(_Struct, frozen=True):
    """A kind of the control plane that the server's plugins read."""

    group: str
    kind: str
    paths: tuple[str, ...]


class Wishes(_Struct, frozen=True):
    """What the server's plugins have declared. A caller sends nothing else."""

    template_paths: tuple[str, ...] = ()
    kinds: tuple[WantedKind, ...] = ()
    labels: bool = False
    """Whether they read the labels of workloads."""


Selector = tuple[tuple[str, str, tuple[str, ...]], ...]


class Leaving(_Struct, frozen=True):
    """The fields of a `Departure`."""

    owner: str
    pods: msgspec.Raw
    selector: Selector | None = None
    staying: _Count = 0


class Reserved(_Struct, frozen=True):
    """A reservation. Demands are named by their position in `Update.demands`."""

    number: int
    cluster: str
    demand: _Count
    count: _Count
    selector: Selector = ()
    expected: _Count | None = None
    labels: dict[str, str] = {}
    is_claim: bool = False
    once_gone: Sequence[Leaving] = ()
    may_move: bool = False


class ChangedObject(_Struct, frozen=True):
    """An object of a `WantedKind`."""

    group: str
    kind: str
    key: str
    content: dict[str, Any] | None


class Update(_Struct, frozen=True):
    """How the caller's reservations and objects have changed since its revision `since`."""

    caller: Annotated[str, msgspec.Meta(max_length=64)]
    since: int
    revision: int
    demands: Sequence[msgspec.Raw] = ()
    added: Sequence[Reserved] = ()
    released: Sequence[tuple[int, str]] = ()
    """Each reservation's number and cluster."""
    objects: Sequence[ChangedObject] = ()


class Question(_Struct, frozen=True):
    """With no clusters, it only delivers its update."""

    update: Update
    wishes: int
    """The `digest` of those that the caller has followed."""
    clusters: Sequence[str] = ()
    demand: msgspec.Raw = msgspec.Raw(b"null")
    explain_below: int = 0
    wants_totals: bool = False
    labels: dict[str, str] = {}
    gone: dict[str, Sequence[Leaving]] = {}
    """By cluster, the pods that are to count as gone."""
    admit: tuple[str, Sequence[msgspec.Raw]] | None = None
    """In place of `clusters`: one cluster, and demands to put through its admission."""


class Answer(_Struct, frozen=True):
    """The fields of an `Estimate`."""

    count: _Count
    growth: _Count = 0
    limited_by: str = ""
    upper_bound: int | None = None
    total: int | None = None
    modelled: frozenset[str] = frozenset()
    sees_new_pods: bool = True
    failures: tuple[str, ...] = ()
    with_data: _Count = 0
    nodes_within: float = 0
    gist: str = ""
    """Of `limited_by`. A server of 0.2.0 sends none."""


class Reply(_Struct, frozen=True):
    """A cluster with neither an answer nor a problem has no estimate."""

    start_over: Wishes | None = None
    """Nothing was answered: follow these wishes, and send all reservations and objects again."""
    answers: dict[str, Answer] = {}
    problems: dict[str, str] = {}
    warnings: Sequence[str] = ()
    objects_read: Sequence[tuple[tuple[str, str], str | None]] = ()
    honours_reservations: bool = True
    admitted: Sequence[msgspec.Raw] = ()


def encode(message: object) -> bytes:
    """Any of the messages."""
    return msgspec.json.encode(message, enc_hook=str)


def decode(data: bytes | msgspec.Raw, form: type[_Message]) -> _Message:
    """Read a message of that form."""
    try:
        return msgspec.json.decode(data, type=form)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise InputError(f"the message cannot be read: {error}") from None


def digest(wishes: Wishes) -> int:
    """Stands for the wishes in each question."""
    return zlib.crc32(encode(wishes))


def excerpt(content: Any, paths: tuple[str, ...]) -> Any:
    """What may be sent of a template or an object."""
    return _without_environment(project(content, _tree(paths))) if paths else {}


_tree = functools.lru_cache(maxsize=64)(field_tree)


def _without_environment(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_environment(each) for each in value]
    if not isinstance(value, dict):
        return value
    # A label may be called "env" too. Its value is text, where a container's is a list.
    return {
        key: _without_environment(each)
        for key, each in value.items()
        if key not in _NEVER_SENT or (key == "env" and isinstance(each, str))
    }


@functools.lru_cache(maxsize=64)
def encode_demand(demand: Demand, template_paths: tuple[str, ...]) -> msgspec.Raw:
    """Every server, and then every reservation, is sent the same one."""
    components = [
        _Pods(
            each.name,
            each.replicas,
            each.request.to_manifest(),
            format_resources(each.request.limits),
            each.request.constraints,
            None
            if (template := each.request.template) is None
            else excerpt(template.raw, template_paths),
        )
        for each in demand.components
    ]
    return msgspec.Raw(encode(_Demand(components, demand.unit, demand.namespace)))


def decode_demand(data: msgspec.Raw) -> Demand:
    """The reverse of `encode_demand`."""
    return _decode_demand(bytes(data))


@functools.lru_cache(maxsize=4)  # what was asked about comes back as a reservation
def _decode_demand(data: bytes) -> Demand:
    given = decode(data, _Demand)
    components = [Component(each.name, each.replicas, _request(each)) for each in given.components]
    if given.unit == "replicas" and [each.replicas for each in components] != [1]:
        raise InputError("a demand for replicas must have one component of one pod")
    return Demand(components, given.unit, given.namespace)


def encode_selector(selector: LabelSelector) -> Selector:
    """Its rules, each as a key, an operator and values."""
    return tuple((rule.key, rule.operator, rule.values) for rule in selector.requirements)


def decode_selector(rules: Selector) -> LabelSelector:
    """The reverse."""
    return LabelSelector(tuple(Requirement(*each) for each in rules))


def encode_departures(departures: Iterable[Departure]) -> list[Leaving]:
    """Their templates stay here."""
    return [
        Leaving(
            each.owner,
            encode_demand(each.pods, ()),
            encode_selector(each.selector) if each.selector else None,
            each.staying,
        )
        for each in departures
    ]


def decode_departures(given: Iterable[Leaving]) -> tuple[Departure, ...]:
    """The reverse."""
    return tuple(
        Departure(
            each.owner,
            None if each.selector is None else decode_selector(each.selector),
            decode_demand(each.pods),
            each.staying,
        )
        for each in given
    )


def _request(pods: _Pods) -> ReplicaRequest:
    request = ReplicaRequest.read(Fields(pods.requirements))
    return attrs.evolve(
        request,
        template=None if pods.template is None else Fields(pods.template),
        limits=Fields({"limits": pods.limits}).quantities("limits"),
        constraints=pods.constraints,
    )
