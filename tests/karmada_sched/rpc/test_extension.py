"""Our client against our server, over real gRPC: templates, many members, and reservations."""

import contextlib
import json

import grpc
import pytest

import karmada_sched
from karmada_sched import Estimate, FieldNeeds, hookimpl
from karmada_sched.rpc import connection, extension, mirror
from karmada_sched.rpc.channel import Channel, EstimatorError
from karmada_sched.rpc.endpoint import Endpoint
from karmada_sched.rpc.server import EstimatorServer
from karmada_sched.testing import binding, cluster, configuration, deployment, node, pod, policy
from tests.plugins.devices import dra
from tests.plugins.rules import apart
from tests.support.crds import SHARED
from tests.support.estimator import serving

CONFORMANCE = SHARED.parents[1] / "conformance"


@pytest.fixture
def sent(monkeypatch):
    """The body of each call."""
    bodies, call = [], Channel.call
    monkeypatch.setattr(Channel, "call", lambda *given: bodies.append(given[2]) or call(*given))
    return bodies


def three_members():
    return {
        name: [*(node(f"n{n}") for n in range(size)), pod("n0")]
        for size, name in enumerate("abc", 1)
    }


def test_a_reason_keeps_its_gist_on_the_wire():
    with serving(three_members()) as address:
        (found,) = karmada_sched.estimate(deployment(cpu=500), members={"a": f"grpc://{address}"})
    assert "1 node has less than 500 cpu free" in found.limited_by
    assert found.gist == "nodes have too little cpu free"


def test_one_call_asks_about_all_members_with_the_template(sent):
    with serving(three_members()) as address:
        config = configuration() | {"estimators": [{"cluster": "*", "address": address}]}
        with karmada_sched.Scheduler(config=config, on_warning=len) as scheduler:
            scheduler.estimate(map(cluster, "abc"), deployment())
            sent.clear()
            found = scheduler.estimate(map(cluster, "abcd"), deployment(**apart()))
    assert [(each.count, each.unmodelled) for each in found[:3]] == [(1, ()), (2, ()), (3, ())]
    assert "not 'd'" in found[3].failures[0]
    assert len(sent) == 1


@pytest.mark.parametrize(("pause", "count"), [(0, 1), (3600, 8)])
def test_our_call_is_tried_again_after_a_pause_in_case_our_server_has_taken_over(
    monkeypatch, pause, count
):
    is_karmadas, answer = True, EstimatorServer._call_extension

    def refuse_or_answer(server, data, context):
        if is_karmadas:
            context.abort(grpc.StatusCode.UNIMPLEMENTED, "unknown service")
        return answer(server, data, context)

    monkeypatch.setattr(EstimatorServer, "_call_extension", refuse_or_answer)
    monkeypatch.setattr(connection, "_SECONDS_BETWEEN_TRIES", pause)
    one_on_each_node = deployment(**apart())
    with (
        serving(three_members()) as address,
        karmada_sched.Scheduler(members={"a": address}, on_warning=len) as scheduler,
    ):
        (without_the_template,) = scheduler.estimate(one_on_each_node)
        is_karmadas = False
        (later,) = scheduler.estimate(one_on_each_node)
    assert (without_the_template.count, later.count) == (8, count)


class Greedy:
    @hookimpl
    def declare_fields(self):
        return FieldNeeds(template=("spec.containers", "metadata"))

    @hookimpl
    def filter_nodes(self):
        return None


@pytest.mark.parametrize(("plugins", "has_image"), [((), False), ((Greedy,), True)])
def test_only_declared_fields_are_sent_and_never_the_environment(sent, plugins, has_image):
    app = deployment(labels={"env": "production"})
    secrets = {"env": [{"name": "A", "value": "hunter2"}], "envFrom": [{"prefix": "hunter2"}]}
    app["spec"]["template"]["spec"]["containers"][0] |= secrets | {"image": "private"}
    with serving(three_members(), plugins) as address:
        karmada_sched.schedule(policy(), app, deployment("next"), members={"a": address})
    everything = b"".join(sent)
    assert (b"hunter2" in everything, b"production" in everything) == (False, True)
    assert (b"private" in everything) == has_image


class Volumes:
    """It reads the template, and has not said which parts."""

    @hookimpl
    def claim_constraints(self):
        return ["volumes"]


def test_the_server_does_not_believe_a_plugin_that_may_have_been_sent_too_little():
    app = deployment(volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}])
    with serving(three_members(), [Volumes]) as address:
        (found,) = karmada_sched.estimate(app, members={"a": address}, on_warning=len)
    assert found.unmodelled == ("volumes",)


def test_a_workload_too_large_to_ask_about_spoils_no_later_question():
    huge = deployment("huge", tolerations=[{"key": f"k{n}"} for n in range(1100)])
    with serving(three_members()) as address:
        decisions = karmada_sched.schedule(
            cluster("a"), policy(), huge, deployment(), members={"a": address}
        )
    assert [each.fell_back for each in decisions] == [True, False]


def test_a_claim_template_beside_the_workload_reaches_the_server():
    given = (deployment(**dra.claiming("gpus")), dra.template(dra.ask(2)))
    with serving({"a": dra.gpu_nodes(a=[dra.gpu("H100")] * 4)}) as address:
        (found,) = karmada_sched.estimate(given, members={"a": address}, on_warning=len)
    assert (found.count, found.unmodelled) == (2, ())


@pytest.mark.parametrize("forgets", [False, True])
def test_a_batch_goes_as_it_does_in_the_process_even_if_the_server_forgets(
    monkeypatch, sent, forgets
):
    monkeypatch.setattr(mirror, "_CHANGES_IN_ONE_CALL", 5)
    members, take = three_members(), mirror.Receiver.take
    apps = [deployment(f"app-{n}", replicas=3, cpu=f"{500 + 40 * n}m") for n in range(25)]

    def forgetful(receiver, update):
        if len(sent) in (8, 20):
            receiver._copies.clear()
        return take(receiver, update)

    if forgets:
        monkeypatch.setattr(mirror.Receiver, "take", forgetful)
    here = karmada_sched.schedule(policy(), apps, members=members)
    with serving(members) as address:
        there = karmada_sched.schedule(policy(), apps, members=dict.fromkeys(members, address))
    assert [each.explain() for each in there] == [each.explain() for each in here]
    assert {each.scheduled for each in here} == {True, False}
    assert (len(sent) == len(apps) + 1) != forgets


@pytest.mark.parametrize("body", [b"", b"[]", b'{"update": {"caller": 1}}', b"\xff"])
def test_a_malformed_question_is_refused(body):
    with (
        serving({}) as address,
        contextlib.closing(Channel(Endpoint((address,)))) as channel,
        pytest.raises(EstimatorError, match="INVALID_ARGUMENT"),
    ):
        channel.call(extension.METHOD, body, 10)


def counting_cases(suite):
    for line in (CONFORMANCE / f"{suite}.jsonl").read_text().splitlines():
        case = json.loads(line)
        if suite != "reports":
            yield case["id"], case["workload"], {"m": case["objects"]}
        elif case["command"] == "estimate" and not any(
            isinstance(each, str) for each in (case["objects"], *case["members"].values())
        ):
            yield case["id"], case["objects"], case["members"]


@pytest.mark.skipif(not CONFORMANCE.exists(), reason="needs the shared conformance cases")
@pytest.mark.parametrize("suite", ["reports", "scoring", "devices"])
def test_a_local_member_and_the_server_agree(suite):
    cases = [
        (given, {f"{name}-{each}": dump for each, dump in members.items()})
        for name, given, members in counting_cases(suite)
    ]
    assert cases

    def counts(given, members):
        found = karmada_sched.estimate(given, members=members, on_warning=len, timeout=30)
        return [(e.cluster, e.count, e.unmodelled, e.limited_by, e.gist, e.failures) for e in found]

    with serving({name: dump for _, members in cases for name, dump in members.items()}) as address:
        for given, members in cases:
            assert counts(given, dict.fromkeys(members, address)) == counts(given, members)


class Team:
    @hookimpl
    def estimate_capacity(self, labels):
        team = labels["team"]
        return {"a": Estimate(5, competes_with=lambda each: each.labels["team"] == team)}


def test_the_server_is_told_the_labels_of_workloads_and_of_reservations():
    teams = enumerate(["red", "blue", "red"])
    apps = [deployment(f"app{n}", replicas=2, labels={"team": team}) for n, team in teams]
    with serving(three_members(), [Team]) as address:
        decisions = karmada_sched.schedule(cluster("a"), policy(), apps, members={"a": address})
    assert [each.reports[0].estimate.count for each in decisions] == [5, 5, 3]


def test_labels_that_a_server_wants_and_cannot_be_given_draw_a_warning():
    with serving(three_members(), [Team]) as address:
        (decision,) = karmada_sched.schedule(cluster("a"), binding(), members={"a": address})
    assert "labels are not known" in "".join(decision.warnings)


@pytest.mark.parametrize(("required", "room"), [(False, 8), (True, 0)])
def test_a_failure_inside_the_server_reaches_the_decision(required, room):
    config = configuration(estimator={"enabled": [{"name": "Team", "required": required}]})
    with serving(three_members(), [Team], config) as address:
        (decision,) = karmada_sched.schedule(
            cluster("a"), policy(), deployment(), members={"a": address}
        )
    assert (decision.reports[0].estimate.count, decision.scheduled) == (room, not required)
    assert any("Team failed: KeyError" in each for each in decision.warnings)
