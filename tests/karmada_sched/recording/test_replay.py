"""A replay makes the fleet's placements, though the real control plane and members took time."""

import json
from datetime import timedelta

import pytest

from karmada_sched.engine.annotations import STRANDED
from karmada_sched.engine.state.avoidance import shape_of
from karmada_sched.model.binding import Binding
from karmada_sched.model.fields import Manifest
from karmada_sched.testing import binding, cluster, configuration, node, placement, pod
from tests.helpers import ONE_CLUSTER
from tests.karmada_sched.engine.jobs import JOB, binding_of, job, job_cluster
from tests.karmada_sched.engine.test_templates import resource
from tests.karmada_sched.recording.rig import BEGAN, CANARY, Rig, reporting

ONE = placement("aggregated", spread=ONE_CLUSTER)
DONE = {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}
VOLCANO = ("batch.volcano.sh/v1alpha1", "Job")
TWO_NODES = {"a": [node("n1", cpu=4), node("n2", cpu=4)]}
ONE_NODE = {"a": [node("n1", cpu=4)]}
TWO_MEMBERS = {"a": [node("n1", cpu=16)], "b": [node("n1", cpu=8)]}


def preempting(seconds):
    config = configuration({"Preemption": {"minRunSeconds": seconds}})
    return {"config": config, "enable": "*,Preemption"}


def stamp(seconds):
    return (BEGAN + timedelta(seconds=seconds)).isoformat()


class Job:
    """One pod. Each method tells the rig what a watch would show."""

    def __init__(self, name, cpu, **spec):
        self.name, self.cluster, self.annotations = name, "", {}
        self._spec = {"replicas": 1, "cpu": cpu, **spec}
        self.resource = job(name, parallelism=1)
        container = self.resource["spec"]["template"]["spec"]["containers"][0]
        container["resources"] = {"requests": {"cpu": str(cpu)}}

    def stored(self):
        held = {self.cluster: 1} if self.cluster else None
        stored = binding_of(self.resource, ONE, held=held, **self._spec)
        stored["metadata"].setdefault("annotations", {}).update(self.annotations)
        return stored

    def arrive(self, rig, now):
        rig.resources[self.name] = self.resource
        rig.put(now, self.stored())
        return self

    def place(self, rig, now, cluster="a"):
        self.cluster = cluster
        rig.put(now, self.stored())

    def bind(self, rig, now, node_name):
        labels = {"job-name": self.name}
        self._pod = self.cluster, pod(node_name, name=self.name, labels=labels)
        rig.put_pod(now, *self._pod)

    def report(self, rig, now, status):
        rig.put(now, reporting(self.stored(), **{self.cluster: status}))

    def start(self, rig, now, node_name="n1", cluster="a"):
        self.place(rig, now, cluster)
        self.bind(rig, now + 0.25, node_name)
        self.report(rig, now + 0.5, {"active": 1})
        return self

    def end_pod(self, rig, now):
        rig.put_pod(now, *self._pod, has_ended=True)

    def finish(self, rig, now):
        self.end_pod(rig, now - 1)
        self.report(rig, now, DONE)

    def strand(self, now, **more):
        shape = shape_of(Binding.read(Manifest(self.stored())))
        mark = {"since": stamp(now), "until": stamp(now + 600), "shape": shape}
        mark |= {"reason": f"they have not been created: {CANARY}", **more}
        self.annotations = {STRANDED: json.dumps({"a": mark})}


@pytest.fixture
def rig(tmp_path):
    return Rig(
        tmp_path,
        cluster("a", cpu=64, apis=[JOB, VOLCANO, ("apps/v1", "Deployment")]),
        job_cluster("b", cpu=0),
    )


def placements(rig, **options):
    replay = rig.replay(**options)
    return {name.removesuffix("-job"): list(each.placements) for name, each in replay.items()}


def test_pods_get_the_nodes_that_they_got(rig):
    for now, name, cpu, on in ((1, "first", 2, "n2"), (2, "second", 2, "n2"), (3, "big", 4, "n1")):
        Job(name, cpu).arrive(rig, now).start(rig, now, on)
    assert placements(rig, members=TWO_NODES)["big"] == [(3, {"a": 1})]


@pytest.mark.parametrize("on", ["n1", "joined-later"])
def test_a_node_that_is_full_or_unknown_in_the_replay_is_passed_over(rig, on):
    Job("first", 4).arrive(rig, 1).start(rig, 1, "n1")
    Job("second", 4).arrive(rig, 2).start(rig, 2, on)
    Job("third", 4).arrive(rig, 3)
    started = {name: each.started for name, each in rig.replay(members=TWO_NODES).items()}
    assert started == {"first-job": 1.25, "second-job": 2.25, "third-job": None}


def test_a_node_is_free_for_the_member_as_soon_as_its_pod_has_ended(rig):
    old = Job("old", 4).arrive(rig, 1).start(rig, 1, "n1")
    small = Job("small", 1).arrive(rig, 2).start(rig, 2, "n2")
    old.end_pod(rig, 10)
    Job("new", 1).arrive(rig, 10.25).start(rig, 10.25, "n1")
    old.report(rig, 11, DONE)
    big = Job("big", 4).arrive(rig, 12)
    small.finish(rig, 30)
    big.start(rig, 30, "n2")
    assert placements(rig, members=TWO_NODES)["big"] == [(30, {"a": 1})]


def test_but_the_scheduler_holds_its_room_until_the_status_comes(rig):
    old = Job("old", 4).arrive(rig, 1).start(rig, 1)
    Job("low", 4).arrive(rig, 2)
    old.end_pod(rig, 10)
    high = Job("high", 4, priority=5).arrive(rig, 10.5)
    old.report(rig, 11, DONE)
    high.start(rig, 11)
    found = placements(rig, members=ONE_NODE)
    assert (found["high"], found["low"]) == ([(11, {"a": 1})], [])


def test_the_schedulers_latency_does_not_add_up_along_a_queue(rig):
    jobs = [Job(f"j{number}", 4).arrive(rig, 0) for number in range(10)]
    for number, each in enumerate(jobs):
        each.start(rig, 20 * number + 1).finish(rig, 20 * number + 20)
    finished = [each.finished for each in rig.replay(members=ONE_NODE).values()]
    assert finished == list(range(20, 201, 20))


def test_a_wait_is_no_latency_and_more_room_ends_it(rig):
    first = Job("first", 4).arrive(rig, 1).start(rig, 1)
    second = Job("second", 4).arrive(rig, 2)
    first.finish(rig, 30)
    second.start(rig, 30)
    assert placements(rig, members=TWO_NODES)["second"] == [(2, {"a": 1})]


def test_a_victims_pods_keep_their_room_for_as_long_as_they_did(rig):
    victim = Job("victim", 4).arrive(rig, 1).start(rig, 1)
    urgent = Job("urgent", 4, priority=5).arrive(rig, 50)
    victim.place(rig, 50, "")
    victim.end_pod(rig, 80)
    urgent.start(rig, 80)
    found = placements(rig, members=ONE_NODE, until=100, **preempting(10))
    assert found == {"victim": [(1, {"a": 1}), (50, {})], "urgent": [(80, {"a": 1})]}


def test_a_victim_goes_elsewhere_only_once_its_pods_have_ended(rig):
    victim = Job("victim", 4).arrive(rig, 1).start(rig, 1)
    Job("urgent", 16, priority=5).arrive(rig, 50)
    victim.place(rig, 50, "")
    victim.end_pod(rig, 52.5)
    found = placements(rig, members=TWO_MEMBERS, until=100, **preempting(10))
    assert found["victim"][1:] == [(50, {}), (52.5, {"b": 1})]


def test_a_victim_that_went_on_from_a_checkpoint_does_not_finish_before_its_eviction(rig):
    victim = Job("victim", 4).arrive(rig, 1).start(rig, 1)
    Job("urgent", 16, priority=5).arrive(rig, 50)
    victim.place(rig, 50, "")
    victim.end_pod(rig, 51)
    victim.start(rig, 51, cluster="b")
    victim.finish(rig, 60)
    found = placements(rig, members=TWO_MEMBERS, until=100, **preempting(10))
    assert [clusters for _, clusters in found["victim"]] == [{"a": 1}, {}, {"b": 1}]


def test_pods_whose_recorded_template_lacks_their_selectors_labels_count_once(rig):
    Job("first", 2).arrive(rig, 1).start(rig, 1)
    Job("second", 2).arrive(rig, 5)
    first = min(rig.path.glob("workload-*.json"))
    first.write_text(first.read_text().replace('"job-name": "first"', '"other": "first"'))
    assert placements(rig, members=ONE_NODE, until=400) == {
        "first": [(1, {"a": 1})],
        "second": [(5, {"a": 1})],
    }


def test_a_job_that_finishes_has_nobody_stand_back_for_its_pods(rig):
    first = Job("first", 4).arrive(rig, 1).start(rig, 1)
    Job("too-big", 5, priority=5).arrive(rig, 2)
    first.finish(rig, 10)
    Job("next", 4).arrive(rig, 20)
    assert placements(rig, members=ONE_NODE, until=30)["next"] == [(20, {"a": 1})]


def test_in_a_short_queue_preemption_is_tried_again_as_soon_as_it_can_succeed(rig):
    tenants = [
        {"name": each, "namespaces": [each], "nominal": {"cpu": 4}} for each in ("default", "b")
    ]
    config = configuration({"Preemption": {"minRunSeconds": 0}, "FairShare": {"tenants": tenants}})
    Job("first", 4).arrive(rig, 1).start(rig, 1)
    rig.put(2, binding("due", ONE, cpu=4, namespace="b"))
    Job("too-big", 9).arrive(rig, 5)
    Job("borrows", 1).arrive(rig, 10)  # which makes the first one a borrower too
    members = {"a": [node("n1", cpu=4), node("n2", cpu=1)]}
    found = placements(rig, members=members, config=config, enable="*,Preemption,FairShare")
    assert found["due"] == [(10, {"a": 1})]


def test_each_pod_of_a_job_leaves_its_node_at_its_own_time(rig):
    pair = job("pair")
    pair["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "3"}}
    rig.resources["pair"], stored = pair, binding_of(pair, ONE, cpu=3, held={"a": 2})
    pods = {on: pod(on, labels={"job-name": "pair"}) for on in ("n1", "n2")}
    rig.put(1, stored)
    for each in pods.values():
        rig.put_pod(1, "a", each)
    rig.put_pod(10, "a", pods["n1"], has_ended=True)
    for name in ("x", "y"):
        Job(name, 1).arrive(rig, 10.25).start(rig, 10.25, "n1")
    rig.put_pod(11, "a", pods["n2"], has_ended=True)
    rig.put(12, reporting(stored, a=DONE | {"succeeded": 2}))
    Job("big", 4).arrive(rig, 20)
    assert placements(rig, members=TWO_NODES)["big"] == [(20, {"a": 1})]


def test_a_jobs_wait_for_a_node_is_not_part_of_its_run_time(rig):
    app = Job("app", 4).arrive(rig, 1)
    app.place(rig, 1)
    app.report(rig, 2, {"active": 1})
    app.bind(rig, 300, "n1")
    app.finish(rig, 400)
    replayed = rig.replay(members=ONE_NODE)["app-job"]
    assert (replayed.started, replayed.finished) == (2, 102)


def test_what_was_placed_long_before_the_start_may_be_preempted_at_once(tmp_path):
    old = Job("old", 4)
    old.cluster = "a"
    stored = reporting(old.stored(), a={"active": 1})
    stored["status"]["lastScheduledTime"] = stamp(-3600)
    rig = Rig(tmp_path, job_cluster("a", cpu=4), stored, resources=[old.resource])
    Job("urgent", 4, priority=5).arrive(rig, 7)
    members = {"a": [*ONE_NODE["a"], pod("n1", cpu=4, labels={"job-name": "old"})]}
    assert placements(rig, members=members, **preempting(300))["urgent"] == [(7, {"a": 1})]


def test_pods_are_stranded_again_and_their_member_is_avoided(tmp_path):
    rig = Rig(tmp_path, job_cluster("a", cpu=16), job_cluster("b", cpu=8))
    odd = Job("odd", 2).arrive(rig, 1)
    odd.place(rig, 1)
    odd.strand(121, isRescued=True)
    odd.start(rig, 121, cluster="b")
    Job("alike", 2).arrive(rig, 130).start(rig, 130, cluster="b")
    Job("other", 3).arrive(rig, 140).start(rig, 140)
    assert placements(rig, members=TWO_MEMBERS) == {
        "odd": [(1, {"a": 1}), (121, {"b": 1})],
        "alike": [(130, {"b": 1})],
        "other": [(140, {"a": 1})],
    }


@pytest.mark.parametrize("is_watched", [True, False])
def test_stranded_pods_that_started_after_all_do_so_again(rig, is_watched):
    odd = Job("odd", 2).arrive(rig, 1)
    odd.place(rig, 1)
    odd.strand(121)
    odd.report(rig, 121, {})
    if is_watched:
        odd.bind(rig, 200, "n1")
    odd.annotations = {}
    odd.report(rig, 200, {"active": 1})
    odd.report(rig, 250, DONE)
    replayed = rig.replay(members=ONE_NODE)["odd-job"]
    assert (replayed.stranded_on, replayed.started, replayed.finished) == (["a"], 200, 250)


def test_a_share_of_which_only_some_pods_were_stranded_starts_and_draws_one_warning(rig):
    odd = Job("odd", 2).arrive(rig, 1)
    odd.place(rig, 1)
    odd.strand(121, hadBegun=True)
    for now in range(121, 126):
        odd.report(rig, now, {})
    (warning,) = rig.warnings
    assert "some of its pods were stranded" in warning
    assert not rig.gaps.unnamed()
    assert rig.replay(members=ONE_NODE)["odd-job"].started == 1


@pytest.mark.parametrize("is_rescued", [True, False])
def test_a_member_that_is_avoided_at_the_start_is_for_the_time_that_is_left(tmp_path, is_rescued):
    odd = Job("odd", 2)
    odd.cluster = "b" if is_rescued else "a"
    odd.strand(-500, isRescued=is_rescued)
    stored = odd.stored()
    stored["spec"]["placement"] = ONE | {"clusterAffinity": {"clusterNames": [odd.cluster]}}
    clusters = job_cluster("a", cpu=16), job_cluster("b", cpu=8)
    rig = Rig(tmp_path, *clusters, stored, resources=[odd.resource])
    Job("sooner", 2).arrive(rig, 99)
    Job("later", 2).arrive(rig, 101)
    replay = rig.replay(members=TWO_MEMBERS, until=110)
    assert (replay["sooner-job"].clusters, replay["later-job"].clusters) == ({"b": 1}, {"a": 1})
    assert (replay["odd-job"].started is not None) == is_rescued
    assert CANARY not in rig.text()


def test_a_set_gets_the_nodes_that_it_got(rig):
    template = job()["spec"]["template"]
    tasks = [{"name": name, "replicas": 1, "template": template} for name in ("ps", "worker")]
    rig.resources["app"] = volcano = resource(VOLCANO, tasks=tasks)
    sizes = dict.fromkeys(("ps", "worker"), (1, {"cpu": 1}))
    rig.put(1, binding_of(volcano, ONE, components=sizes, held={"a": 0}))
    for _ in tasks:
        rig.put_pod(1, "a", pod("n2", labels={"volcano.sh/job-name": "app"}))
    Job("big", 4).arrive(rig, 5)
    assert placements(rig, members=TWO_NODES)["big"] == [(5, {"a": 1})]


def test_a_job_that_is_deleted_while_stranded_is_in_the_replay_too(rig):
    odd = Job("odd", 2).arrive(rig, 1)
    odd.place(rig, 1)
    odd.report(rig, 2, {"active": 1})
    odd.strand(121)
    odd.report(rig, 121, {"active": 1})
    rig.delete(200, odd.stored())
    assert rig.replay(members=ONE_NODE)["odd-job"].deleted == 200
