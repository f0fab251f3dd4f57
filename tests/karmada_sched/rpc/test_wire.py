import contextlib

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from karmada_sched import (
    Component,
    ConfigError,
    Demand,
    InputError,
    NodeSelectorTerm,
    ReplicaRequest,
    Requirement,
    Reservation,
    Toleration,
)
from karmada_sched.rpc import decoding
from karmada_sched.rpc import estimator_pb2 as pb
from karmada_sched.rpc.encoding import encode_capacity
from karmada_sched.rpc.endpoint import Endpoint

REQUEST = ReplicaRequest(
    {"cpu": "1500m", "memory": "1536Mi"},
    {"disk": "ssd"},
    (
        NodeSelectorTerm(
            (Requirement("a", "Gt", ("1",)),), (Requirement("metadata.name", "In", ("n",)),)
        ),
    ),
    (Toleration("key", "Exists", "", "NoSchedule"),),
    "high",
)
OLD = ("resourceRequest", "nodeAffinity", "tolerations")
NEW = ("resourceRequestBytes", "nodeAffinityBytes", "tolerationsBytes")
SETS = encode_capacity(
    "m", Demand([Component("a", 2, REQUEST)]), [Reservation(Demand.of_replicas(REQUEST), 3)]
)
DECODERS = (decoding.decode_replicas, decoding.decode_sets, decoding.decode_stuck)


@pytest.mark.parametrize("unknown", [(), NEW, OLD], ids=["v1.18", "v1.17", "v1.19"])
def test_either_form_alone_carries_the_whole_request(unknown):
    demand = Demand.of_replicas(REQUEST, "shop")
    message = pb.MaxAvailableReplicasRequest.FromString(encode_capacity("m", demand, ()))
    for position, name in enumerate(unknown):
        requirements = message.replicaRequirements
        (requirements.nodeClaim if position else requirements).ClearField(name)
    assert decoding.decode_replicas(message.SerializeToString()).demand == demand


def test_the_new_form_wins_and_the_two_are_never_added():
    both = {
        "resourceRequest": {"cpu": pb.Quantity(string="7"), "memory": pb.Quantity(string="1")},
        "resourceRequestBytes": {"cpu": pb.Quantity(string="2").SerializeToString()},
    }
    data = pb.MaxAvailableReplicasRequest(replicaRequirements=both).SerializeToString()
    assert decoding.decode_replicas(data).demand.resources == {"cpu": 2000, "pods": 1}


def test_assumed_workloads_of_one_shape_become_one_reservation():
    one = Demand.of_replicas(REQUEST, "shop")
    assumed = [Reservation(one, count) for count in (3, 3, 500)] + [
        Reservation(attrs.evolve(one, namespace="b"))
    ]
    decoded = decoding.decode_replicas(encode_capacity("m", one, assumed)).assumed
    assert [(each.demand.namespace, each.demand.pods, each.count) for each in decoded] == [
        ("shop", 1, 506),
        ("b", 1, 1),
    ]


@pytest.mark.parametrize(
    "requirements",
    [
        {"resourceRequest": {f"r/{n}": pb.Quantity(string="1") for n in range(65)}},
        {"resourceRequest": {"cpu": pb.Quantity(string="1e999999999")}},
        {"resourceRequest": {"cpu": pb.Quantity(string="-1")}},
        {"resourceRequestBytes": {"cpu": b"\xff"}},
        {"nodeClaim": {"tolerations": [{}] * 1025}},
        {"nodeClaim": {"nodeAffinity": {"nodeSelectorTerms": [{}] * 1025}}},
        {"nodeClaim": {"nodeAffinityBytes": b"\xff"}},
    ],
)
def test_requirements_that_are_unreadable_or_past_the_limits(requirements):
    data = pb.MaxAvailableReplicasRequest(replicaRequirements=requirements).SerializeToString()
    with pytest.raises(InputError):
        decoding.decode_replicas(data)


@given(
    st.lists(st.tuples(st.integers(0, len(SETS) - 1), st.binary(max_size=3)), max_size=4),
    st.binary(max_size=40),
)
def test_any_bytes_give_a_question_or_our_own_error(edits, noise):
    damaged = bytearray(SETS)
    for position, replacement in edits:
        damaged[position : position + 1] = replacement
    for decode in DECODERS:
        for data in (bytes(damaged), noise):
            with contextlib.suppress(InputError):
                assert isinstance(decode(data).cluster, str)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("grpc://host", "no estimator address"),
        ("grpc://host:70000", "no estimator address"),
        ("grpc://host:1?ca=x", "need grpcs://"),
        ("grpcs://host:1?crt=x", "did you mean 'cert'"),
        ("grpcs://host:1?cert=x", "needs a certificate and its key"),
    ],
)
def test_a_bad_address_names_its_fault(text, words):
    with pytest.raises(ConfigError, match=words):
        Endpoint(()).at(text)
