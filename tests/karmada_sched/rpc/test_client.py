"""The client against gRPC servers that answer as Karmada's might."""

import contextlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import karmada_sched
from karmada_sched import Demand, ReplicaRequest
from karmada_sched.rpc import decoding, protocol
from karmada_sched.rpc.channel import Channel
from karmada_sched.rpc.client import Connections
from karmada_sched.rpc.encoding import encode_capacity
from karmada_sched.rpc.endpoint import Endpoint
from karmada_sched.testing import binding, cluster, configuration, deployment
from tests.karmada_sched.engine.objects import placed
from tests.karmada_sched.engine.rig import Rig
from tests.support.plane import federated_quota, shares
from tests.support.processes import eventually, free_port


@pytest.fixture
def estimator():
    """Starts a server that gives each question to a function."""
    with contextlib.ExitStack() as stack:

        def start(answer):
            def handle(data, context):
                return protocol.encode_count(answer(decoding.decode_replicas(data), context))

            methods = {protocol.REPLICAS: grpc.unary_unary_rpc_method_handler(handle)}
            server = grpc.server(
                ThreadPoolExecutor(4),
                [grpc.method_handlers_generic_handler(protocol.SERVICE, methods)],
            )
            port = server.add_insecure_port("127.0.0.1:0")
            server.start()
            stack.callback(server.stop, 0)
            return f"127.0.0.1:{port}"

        yield start


def answers(members, **options):
    clusters = [cluster(name, cpu=4) for name in members]
    found = karmada_sched.estimate(
        clusters, deployment(), members=members, on_warning=print, **options
    )
    return {each.cluster: (each.count, each.estimator, len(each.failures)) for each in found}


def test_minus_one_is_no_opinion_and_a_failure_concerns_one_cluster(estimator):
    members = {
        "good": estimator(lambda *_: 10),
        "full": estimator(lambda *_: 0),
        "unsure": estimator(lambda *_: -1),
        "broken": estimator(lambda _, context: context.abort(grpc.StatusCode.UNKNOWN, "no")),
    }
    assert answers(members) == {
        "good": (10, "Accurate", 0),
        "full": (0, "Accurate", 0),
        "unsure": (4, "General", 0),
        "broken": (4, "General", 1),
    }


def test_all_clusters_are_asked_at_once(estimator):
    everyone = threading.Barrier(3, timeout=20)
    members = {name: estimator(lambda *_: everyone.wait() * 0 + 7) for name in "abc"}
    assert set(answers(members, timeout=30).values()) == {(7, "Accurate", 0)}


def test_a_hung_estimator_is_waited_for_once(estimator):
    released, asked = threading.Event(), []

    def hang(question, _):
        asked.append(question.demand.resources.get("cpu"))
        return released.wait(30)

    apps = [binding(f"app-{n}") for n in range(3)]
    try:
        decisions = karmada_sched.schedule(
            cluster("a"), apps, members={"a": estimator(hang)}, timeout=0.5
        )
    finally:
        released.set()
    assert [each.clusters for each in decisions] == [{"a": 1}] * 3
    assert asked.count(1000) == 1
    assert all(each.fell_back for each in decisions)


@pytest.mark.parametrize(("honours", "placed"), [(False, 2), (True, 3)])
def test_reservations_are_sent_and_also_subtracted_unless_it_honours_them(
    estimator, honours, placed
):
    seen = []
    address = estimator(
        lambda question, _: seen.append([each.count for each in question.assumed]) or 2
    )
    entry = {"cluster": "a", "address": address, "honoursReservations": honours}
    config = configuration() | {"estimators": [entry]}
    decisions = karmada_sched.schedule(
        cluster("a"), [binding(name) for name in "xyz"], config=config
    )
    assert (sum(each.scheduled for each in decisions), seen) == (placed, [[], [1], [2]])


def test_the_largest_reserved_pods_are_sent_first(estimator):
    seen = []
    address = estimator(
        lambda question, _: seen.append([each.resources["cpu"] for each in question.assumed]) or 9
    )
    config = configuration() | {"estimators": [{"cluster": "a", "address": address}]}
    bindings = [binding(name, cpu=cpu) for name, cpu in zip("wxyz", (1, 3, 2, 1), strict=True)]
    karmada_sched.schedule(cluster("a", cpu=99), bindings, config=config)
    assert seen[-1] == [3000, 2000, 1000]


def test_a_request_stays_small_however_many_shapes_are_reserved(estimator):
    sizes = []
    address = estimator(lambda question, _: sizes.append(len(question.assumed)) or 30)
    entry = {"cluster": "a", "address": address, "honoursReservations": True}
    apps = [binding(f"app-{n}", cpu=f"{1000 + n}m") for n in range(32)]
    decisions = karmada_sched.schedule(
        cluster("a"), apps, config=configuration() | {"estimators": [entry]}
    )
    assert (max(sizes), sum(each.scheduled for each in decisions)) == (16, 30)


def test_an_estimator_that_is_slow_only_on_real_questions_is_not_asked_again_and_again(estimator):
    released, asked = threading.Event(), []

    def slow(question, _):
        if "cpu" in question.demand.resources:
            asked.append(question)
            released.wait(30)
        return 1

    def failure():
        return scheduler.estimate(cluster("a"), deployment())[0].failures[0]

    with karmada_sched.Scheduler(
        members={"a": estimator(slow)}, timeout=0.3, on_warning=len
    ) as scheduler:
        try:
            eventually(lambda: "keeps timing out" in failure())
        finally:
            released.set()
    assert len(asked) == 2


@pytest.mark.parametrize("first", ["refuses", "is silent"])
def test_the_first_call_reaches_an_estimator_on_its_second_address(estimator, first):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1] if first == "is silent" else free_port()
        channel = Channel(Endpoint((f"127.0.0.1:{port}", second := estimator(lambda *_: 7))))
        request = encode_capacity("a", Demand.of_replicas(ReplicaRequest()), ())
        with contextlib.closing(channel):
            counts = [
                protocol.decode_count(channel.call(protocol.REPLICAS, request, 20)) for _ in "12"
            ]
    assert (counts, channel.address) == ([7, 7], second)


@pytest.mark.parametrize(
    ("namespace", "on_nodes", "room", "asks_again"),
    [
        ("other", 50, 10, True),
        ("other", 12, 6, True),
        ("other", 10, 4, True),
        ("ours", 50, 4, False),
    ],
)
def test_another_namespaces_reservations_do_not_use_up_our_quota(
    estimator, namespace, on_nodes, room, asks_again
):
    asked = []

    def answer(question, _):
        asked.append(question.demand.namespace)
        return 10 if asked[-1] == "ours" else on_nodes

    apps = [binding("first", replicas=6, namespace=namespace), binding("second", namespace="ours")]
    _, second = karmada_sched.schedule(cluster("a"), apps, members={"a": estimator(answer)})
    assert second.reports[0].estimate.count == room
    assert (asked[-1] != "ours") == asks_again


def test_the_first_answer_stands_if_the_question_without_the_namespace_fails(estimator):
    def answer(question, context):
        is_real = question.demand.namespace in ("ours", "other")
        return 10 if is_real else context.abort(grpc.StatusCode.UNKNOWN, "no")

    apps = [binding("first", replicas=6, namespace="other"), binding("second", namespace="ours")]
    _, second = karmada_sched.schedule(cluster("a"), apps, members={"a": estimator(answer)})
    assert second.reports[0].estimate.count == 4


def test_a_cluster_whose_estimator_has_no_count_is_a_last_resort_and_loses_nobody(estimator):
    connections = Connections(explain_below=0)
    counts = {"blind": -1, "known": 2}
    members = {
        name: connections.member(name, Endpoint((estimator(lambda *_, n=count: n),)))
        for name, count in counts.items()
    }
    rig = Rig(members=members, enable="*,Preemption")
    service = placed(binding("service", replicas=4, held={"blind": 4}))
    rig.put(cluster("blind"), cluster("known"), service, small := binding("small", replicas=2))
    rig.run()
    assert shares(rig.get(small)) == {"known": 2}
    rig.put(federated_quota("default", {"cpu": "6"}), binding("urgent", priority=9))
    rig.run(60)
    assert shares(rig.get(service)) == {"blind": 4}
    assert [each.is_in_sight for each in members.values()] == [False, True]
    for each in members.values():
        each.close()
