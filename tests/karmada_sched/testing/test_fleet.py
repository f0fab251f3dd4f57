import json
import subprocess
import sys

import pytest

from karmada_sched import ConfigError, hookimpl
from karmada_sched.testing import binding, cluster, deployment, node, placement, policy
from karmada_sched_plugins.division import DynamicWeight


class Broken:
    @hookimpl
    def estimate_capacity(self):
        raise LookupError("oops")


def test_it_estimates_the_workload_asked_about(fleet):
    fleet.add(cluster("a", cpu=10), binding("other", cpu=5)).member("b", node("n", cpu=4))
    assert {n: e.count for n, e in fleet.estimate(deployment()).items()} == {"a": 10, "b": 4}
    assert "member b has no Cluster object" in " ".join(fleet.warnings)


def test_it_divides_by_room_unless_there_is_a_policy(fleet):
    fleet.add(cluster("a", cpu=30), cluster("b", cpu=10))
    assert fleet.schedule(deployment(replicas=4))[0].clusters == {"a": 3, "b": 1}
    fleet.add(policy(placement("duplicated")))
    assert fleet.schedule(deployment(replicas=4))[0].clusters == {"a": 4, "b": 4}


@pytest.mark.parametrize("question", ["estimate", "schedule"])
def test_an_estimator_that_raises_fails_the_test(fleet, question):
    fleet.use(Broken).add(cluster("a"))
    with pytest.raises(
        AssertionError, match=r"Broken failed in estimate_capacity.*oops"
    ) as failure:
        getattr(fleet, question)(deployment())
    assert isinstance(failure.value.__cause__, LookupError)


def test_clusters_from_a_file_get_the_default_policy_too(fleet, tmp_path):
    (path := tmp_path / "clusters.json").write_text(json.dumps(cluster("a")))
    assert fleet.add(path).schedule(deployment())[0].clusters == {"a": 1}


def test_an_instance_stands_in_for_its_installed_class(fleet):
    fleet.use(DynamicWeight(min_replicas_per_cluster=2)).add(cluster("a"), cluster("b", cpu=2))
    assert fleet.schedule(deployment(replicas=5))[0].clusters == {"a": 3, "b": 2}


def test_another_class_cannot_take_an_installed_name(fleet):
    with pytest.raises(ConfigError, match="two plugins are named 'General'"):
        fleet.use(type("General", (Broken,), {})).add(cluster("a")).estimate(deployment())


def test_an_unrelated_run_of_pytest_imports_nothing_of_the_scheduler(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_it():\n"
        "    assert 'pytest_karmada_sched' in sys.modules\n"
        "    assert not {'karmada_sched', 'numpy'} & set(sys.modules)\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in run.stdout, run.stdout
