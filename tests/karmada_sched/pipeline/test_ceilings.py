"""`limit_capacity`: a ceiling over every estimator, in each command and server."""

import threading

import pytest

import karmada_sched
from karmada_sched import Estimate, Quantity, hookimpl
from karmada_sched.testing import (
    Fleet,
    binding,
    cluster,
    configuration,
    deployment,
    node,
    placement,
    pod,
    policy,
    volcano_job,
)
from tests.helpers import GPU, ONE_CLUSTER, decide
from tests.karmada_sched.engine.objects import outcome
from tests.karmada_sched.engine.rig import Rig
from tests.support.estimator import serving

AWS = cluster("aws", resources={GPU: 64})
NODES = [node(f"n{n}", resources={GPU: 8}) for n in range(8)]


class Free:
    """As a service would answer."""

    def __init__(self, answer=None):
        self.answer = {GPU: 16} if answer is None else answer

    @hookimpl
    def limit_capacity(self):
        return {"aws": self.answer}


class Allowance:
    @hookimpl
    def limit_capacity(self, used):
        return {"aws": {GPU: 16 - used("aws")[GPU]}}


class FromSummary:
    @hookimpl
    def limit_capacity(self, clusters):
        taken = {c.name: c.summary.allocated.get(GPU, Quantity()).units for c in clusters}
        return {name: {GPU: 16 - gpus} for name, gpus in taken.items()}


class Broken:
    @hookimpl
    def limit_capacity(self):
        raise TimeoutError("no reply")


def jobs(**options):
    return [deployment(name, resources={GPU: 8}, **options) for name in "abcde"]


@pytest.fixture(params=["summary", "nodes"])
def aws(request):
    fleet = Fleet().add(AWS)
    return fleet.member("aws", NODES) if request.param == "nodes" else fleet


each_style = pytest.mark.parametrize("limit", [Free(), Allowance, FromSummary], ids=type)


@each_style
def test_a_burst_gets_what_is_free_whatever_else_is_placed(aws, limit):
    decisions = aws.use(limit).schedule(deployment("web", replicas=3), jobs())
    assert [each.scheduled for each in decisions] == [True, True, True, False, False, False]
    assert decisions[-1].reports[0].estimate.limited_by == f"the limit leaves 0 {GPU}"


@each_style
def test_simulated_pods_use_the_limit_until_they_end(aws, limit):
    played = aws.use(limit).simulate(jobs(runs_for=1000))
    assert sorted(each.started for each in played.workloads) == [0, 0, 1000, 1000, 2000]


@each_style
def test_a_plan_stays_within_it(limit):
    plan = karmada_sched.plan(AWS, policy(), jobs(), plugins=[limit], members={"aws": NODES})
    assert sum(bool(each.after) for each in plan.changes) == 2


def test_pods_of_the_present_are_in_the_answer_already_and_give_their_room_back():
    running = binding("old", resources={GPU: 8}, held={"aws": 1}, runs_for=100)
    fleet = Fleet().use(Free({GPU: 8})).add(AWS)
    played = fleet.simulate(running, jobs(runs_for=1000)[:2])
    assert sorted(each.started for each in played.workloads) == [0, 0, 100]


def test_it_adds_no_room_and_spares_other_clusters(fleet):
    fleet.use(Free()).add(cluster("aws"), cluster("lab", resources={GPU: 64}))
    found = fleet.estimate(jobs()[0])
    assert (found["aws"].count, found["lab"].count) == (0, 8)


def test_a_cluster_that_was_not_asked_about_is_no_fault(fleet):
    assert fleet.use(Free()).add(cluster("lab")).schedule(deployment())[0].scheduled


def test_it_holds_over_a_users_estimator_and_its_growth(fleet):
    class Grows:
        @hookimpl
        def estimate_capacity(self):
            return {"aws": Estimate(1, growth=9)}

    found = fleet.use(Grows, Free({GPU: 24})).add(AWS).estimate(jobs()[0])["aws"]
    assert (found.count, found.growth) == (1, 2)


def test_sets_are_charged_whole(aws):
    tasks = {"head": (1, {"cpu": 1}), "worker": (3, {GPU: 2})}
    aws.use(Free()).add(policy(placement("aggregated", spread=ONE_CLUSTER)))
    decisions = aws.schedule([volcano_job(tasks, name=name) for name in "abc"])
    assert [each.scheduled for each in decisions] == [True, True, False]


@pytest.mark.parametrize(("replicas", "fits"), [(2, True), (3, False)])
def test_a_bindings_own_replicas_are_charged_once(replicas, fits):
    grown = binding(replicas=replicas, resources={GPU: 8}, held={"aws": 1})
    assert decide(AWS, grown, plugins=[Allowance]).scheduled == fits


def test_a_copy_beyond_it_is_named_or_refused():
    objects = AWS, policy(placement("duplicated")), jobs(replicas=3)[0]
    assert "aws gets 3 and has room for 2" in decide(*objects, plugins=[Free()]).warnings[0]
    config = configuration({"Duplicated": {"respectCapacity": True}})
    assert not decide(*objects, plugins=[Free()], config=config).scheduled


@pytest.mark.parametrize(
    ("free", "count"),
    [({"cpu": 4000}, 4), ({"cpu": "4"}, 4), ({"pods": 3}, 3), ({"cpu": -5}, 0), ({GPU: 0}, 100)],
)
def test_amounts(fleet, free, count):
    assert fleet.use(Free(free)).add(AWS).estimate(deployment())["aws"].count == count


@pytest.mark.parametrize(
    "limit", [Broken(), Free(OSError("down")), Free(2), Free({GPU: 1.5}), Free({GPU: "many"})]
)
def test_a_failure_leaves_no_room_and_takes_none_away(limit):
    placed = binding("old", replicas=2, held={"aws": 2})
    old, new = karmada_sched.schedule(AWS, placed, binding("new"), plugins=[limit])
    assert (old.clusters, new.scheduled) == ({"aws": 2}, False)
    assert new.warnings[0].startswith(f"aws: limit {type(limit).__name__} failed: ")


@each_style
def test_preemption_takes_only_the_victims_that_the_limit_needs(aws, limit):
    low = [binding(name, resources={GPU: 8}, runs_for=1000) for name in "ab"]
    high = binding("high", resources={GPU: 8}, priority=10, arrives_at=400, runs_for=5000)
    played = aws.use(limit, enable="*,Preemption").simulate(low, high)
    assert played.workloads[-1].started == 400
    assert sum(len(each.evictions) for each in played.workloads) == 1


def test_a_simulation_asks_again_if_the_limit_follows_the_clock(aws):
    class Opens:
        first = None

        @hookimpl
        def limit_capacity(self, now):
            self.first = self.first or now
            return {"aws": {GPU: 8 * (now >= self.first + 3600)}}

    assert aws.use(Opens).simulate(jobs()[0]).workloads[0].started == 3600


def test_a_server_notices_that_it_has_risen():
    rig, job = Rig(limit := Free({GPU: 0})), binding(resources={GPU: 8})
    rig.put(AWS, job)
    rig.run(60)
    assert outcome(rig, job) != {"aws": 1}
    limit.answer = {GPU: 8}
    rig.run(11)
    assert outcome(rig, job) == {"aws": 1}


def test_an_allowance_outlasts_the_reservations_and_needs_no_fresh_summary():
    rig, waiting = (
        Rig(Allowance(), stranded_after=0),
        [binding(n, resources={GPU: 8}) for n in "abc"],
    )
    rig.put(AWS, *waiting)
    rig.run(1000)
    assert [outcome(rig, each) == {"aws": 1} for each in waiting] == [True, True, False]


def through_a_server(limit, *workloads, **options):
    with serving({"aws": [*NODES, pod("n0", resources={GPU: 8})]}, [limit]) as address:
        members = {"aws": f"grpc://{address}"}
        return karmada_sched.schedule(AWS, policy(), workloads, members=members, **options)


@pytest.mark.parametrize(("limit", "placed"), [(Free(), 2), (Allowance, 1), (Broken, 0)])
def test_an_estimator_server_applies_it(limit, placed):
    assert sum(each.scheduled for each in through_a_server(limit, *jobs())) == placed


def test_an_estimator_server_says_no_room_in_time_when_it_hangs():
    released = threading.Event()

    class Hangs:
        @hookimpl
        def limit_capacity(self):
            released.wait()

    (decision,) = through_a_server(Hangs, jobs()[0], timeout=2)
    released.set()
    assert not decision.scheduled
    assert "limit Hangs failed: has not returned" in decision.warnings[0]


def test_an_estimator_server_gives_it_most_of_the_time_that_counting_has_left():
    seen = []

    class Slow:
        @hookimpl
        def estimate_capacity(self, deadline):
            seen.append(("count", deadline))

        @hookimpl
        def limit_capacity(self, deadline):
            seen.append(("limit", deadline.remaining() / seen[0][1].remaining()))

    through_a_server(Slow, jobs()[0])
    assert [step for step, _ in seen] == ["count", "limit"]
    assert 0.7 < seen[1][1] < 1


@pytest.mark.parametrize("own", [[], [Broken]])
def test_a_servers_failure_is_told_once_and_as_leaving_no_room(own):
    (decision,) = through_a_server(Broken, jobs()[0], plugins=own)
    (warning,) = decision.warnings
    assert warning.endswith("; so there is no room")
    assert len(decision.reports[0].estimate.failures) == 1


@pytest.mark.parametrize("name", ["gpu", "CPU", "requests.cpu", f"requests.{GPU}"])
def test_a_name_that_no_resource_can_have_is_pointed_out(name):
    (warning,) = decide(AWS, policy(), jobs()[0], plugins=[Free({name: 0})]).warnings
    assert warning.startswith(f"limit Free names '{name}', which is no resource of a pod")


def test_resources_that_the_pods_do_not_request_are_passed_over_in_silence():
    free = dict.fromkeys(["memory", "ephemeral-storage", "hugepages-2Mi", "example.com/fpga"], 0)
    assert not decide(AWS, policy(), jobs()[0], plugins=[Free(free)]).warnings


@pytest.mark.parametrize("members", [{}, {"aws": NODES}])
@pytest.mark.parametrize("limit", [Free({GPU: 0}), Broken()], ids=type)
def test_a_plan_names_it_and_advises_no_nodes(limit, members):
    plan = karmada_sched.plan(AWS, policy(), jobs()[0], plugins=[limit], members=members)
    advice = plan.waiting[0].advice
    assert advice.startswith("more nodes would not help on aws, since the limit ")
    assert advice.endswith(f"({type(limit).__name__})")
