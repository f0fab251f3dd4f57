"""Each workload's line, and its findings cluster by cluster."""

import pytest

from karmada_sched import hookimpl, schedule, to_html
from karmada_sched.testing import binding, cluster, node, pod, resource_quota
from tests.helpers import GPU
from tests.karmada_sched.report.pages import COMMANDS, Page, member
from tests.karmada_sched.simulation.scenes import job


@pytest.mark.parametrize("command", COMMANDS)
def test_the_nearest_misses_come_first_and_like_reasons_are_grouped(html, command):
    members = {f"cpu{n}": member(*[0] * (n + 1)) for n in range(10)}
    members |= {"x-far": member(*[2] * 9), "y-near": member(6, 6)}
    text = Page(html(command, job("big", 8), members=members))["main"]
    near = text.index(f"No room 2 clusters: nodes have too little {GPU} free y-near room for 0")
    assert near < text.index("x-far room for 0 sets")
    assert near < text.index(f"Lacks a resource 10 clusters: nodes have no {GPU} cpu0 room for 0")
    assert f"2 nodes have less than 8 {GPU} free (12 free in all)" in text


def test_reasons_are_alike_whatever_their_figures_and_the_order_of_their_tallies(html):
    def mixed(plain, small, allowed):
        nodes = [node(f"p{n}") for n in range(plain)]
        nodes += [node(f"s{n}", resources={GPU: 2}) for n in range(small)]
        return [*nodes, pod("p0"), resource_quota({"pods": allowed}, used={"pods": allowed})]

    members = {"a": mixed(1, 3, 5), "b": mixed(4, 1, 7)}
    text = Page(html("estimate", job("big", 8), members=members))["room"]
    assert f"2 clusters: nodes have no {GPU}, or have too little {GPU} free; quota" in text


def test_clusters_under_a_limit_are_alike_whatever_it_leaves():
    class Limit:
        @hookimpl
        def limit_capacity(self):
            return {"a": {"cpu": 1000}, "b": {"cpu": 2000}}

    objects = [cluster("a"), cluster("b"), binding(cpu=4)]
    page = Page(to_html(schedule(objects, plugins=[Limit])))
    assert "2 clusters: the limit leaves too little cpu" in page["waiting"]


def test_a_refused_cluster_says_by_what(html):
    page = Page(html("schedule", cluster("a"), cluster("b", taints=["gpu-1"]), binding()))
    assert "Refused b TaintToleration: untolerated taint gpu-1:NoSchedule" in page["moves"]


def test_a_plan_has_a_line_for_what_stays(html):
    members = {"a": [node("n"), pod("n", cpu=1)]}
    page = Page(html("plan", binding(replicas=3, held={"a": 3}), members=members))
    assert "default/app 3 pods Unchanged stays on a (3)" in page["unchanged"]


def test_a_long_placement_unfolds_to_all_its_clusters(html):
    held = {f"cluster-{n:02}": 1 for n in range(20)}
    web = binding(replicas=20, held=held)
    page = Page(html("plan", *map(cluster, held), web, flags=["--without", "cluster-19"]))
    assert "from 20 clusters to 19 clusters; cluster cluster-19 is lost" in page["moves"]
    assert f"Before Placed 20 clusters: gets 1 {' '.join(held)}" in page["moves"]


def test_a_loss_names_all_that_it_leaves_waiting(html):
    apps = [binding(f"app{n}", held={"a": 1}) for n in range(9)]
    page = Page(html("plan", cluster("a"), *apps, flags=["--each-cluster"]))
    assert all(f"default/app{n}" in page["losses"] for n in range(9))
    assert page["unchanged"].count("would wait after the loss of a") == 9


def test_a_resource_that_no_cluster_lists_is_not_called_lacking(html):
    """A plugin may count it, as for shared GPUs."""
    app = binding(cpu=9, resources={"example.com/gpumem": 1})
    page = Page(html("estimate", app, members={"a": [node("n"), pod("n")]}))
    assert "No room a room for 0" in page["room"]
