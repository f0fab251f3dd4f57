"""Estimators that answer for one team: what they are told, and what counts against them."""

import pytest

import karmada_sched
from karmada_sched import Estimate, ObjectKind, hookimpl
from karmada_sched.testing import binding, cluster, configuration, deployment, node, policy

CONFIG_MAPS = ObjectKind("v1", "ConfigMap", in_members=True)


def estimator(function, **hooks):
    hooks["estimate_capacity"] = function
    return type("Team", (), {hook: staticmethod(hookimpl(f)) for hook, f in hooks.items()})


def of_teams(*teams):
    return [deployment(f"app{n}", replicas=4, labels={"team": t}) for n, t in enumerate(teams)]


def rooms(decisions):
    return [each.reports[0].estimate.count for each in decisions]


def test_it_is_told_the_binding_the_labels_and_each_members_objects(fleet):
    seen = []

    def look(binding, labels, members):
        names = [each.name for each in members.objects("a").all(CONFIG_MAPS)]
        seen.append((binding.name, labels["team"], names, members.objects("b")))

    queue = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "queue"}}
    fleet.use(estimator(look, declare_kinds=lambda: [CONFIG_MAPS])).add(cluster("a"), cluster("b"))
    fleet.member("a", node("n"), queue).schedule(of_teams("red"))
    assert seen == [("app0-deployment", "red", ["queue"], None)]


def test_only_competing_reservations_are_taken_off(fleet):
    def per_team(labels):
        return {"a": Estimate(10, competes_with=lambda r: r.labels["team"] == labels["team"])}

    fleet.use(estimator(per_team)).add(cluster("a"))
    assert rooms(fleet.schedule(of_teams("red", "blue", "red"))) == [10, 10, 6]


def test_a_fault_in_competes_with_falls_through_like_any_other():
    broken = estimator(lambda: {"a": Estimate(10, competes_with=lambda _: 1 / 0)})
    decisions = karmada_sched.schedule(cluster("a"), policy(), of_teams(*"xy"), plugins=[broken])
    assert [(each.scheduled, each.fell_back) for each in decisions] == [(True, False), (True, True)]
    assert rooms(decisions) == [10, 96]


@pytest.mark.parametrize(
    ("answer", "unless_required"),
    [
        pytest.param(lambda: 1 / 0, 100, id="raises"),
        pytest.param(lambda: {"a": OSError("down")}, 100, id="fails-for-one"),
        pytest.param(lambda: {"a": Estimate(7, failures=("stale",))}, 7, id="reports-failures"),
    ],
)
@pytest.mark.parametrize("required", [False, True])
def test_a_required_estimator_that_fails_gives_no_room(answer, unless_required, required):
    config = configuration(estimator={"enabled": [{"name": "Team", "required": required}]})
    (found,) = karmada_sched.estimate(
        cluster("a"), deployment(), plugins=[estimator(answer)], config=config
    )
    assert (found.count, len(found.failures)) == (0 if required else unless_required, 1)


def test_a_required_estimator_may_have_no_opinion(fleet):
    config = configuration(estimator={"enabled": [{"name": "Team", "required": True}]})
    fleet.use(estimator(lambda: None), config=config).add(cluster("a"))
    assert fleet.estimate(deployment())["a"].count == 100


@pytest.mark.parametrize("required", [False, True])
def test_labels_that_are_not_known_are_not_taken_for_none(required):
    team = estimator(lambda labels: {"a": 16} if labels.get("team") else None)
    config = configuration(estimator={"enabled": [{"name": "Team", "required": required}]})
    unlabelled = deployment("unlabelled")
    del unlabelled["metadata"]["labels"]
    given = cluster("a"), policy(), binding("alone"), unlabelled
    decisions = karmada_sched.schedule(*given, plugins=[team], config=config, on_warning=len)
    alone, known = sorted(decisions, key=lambda each: each.binding.name)
    assert (known.scheduled, known.warnings) == (True, ())
    assert alone.scheduled is not required
    assert "labels are not known" in "".join(alone.warnings)
