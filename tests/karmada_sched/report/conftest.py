import itertools
import json

import pytest

from karmada_sched.cli.main import main
from karmada_sched.testing import cluster, node, pod
from tests.helpers import GPU
from tests.karmada_sched.report.pages import HOSTILE
from tests.karmada_sched.simulation.scenes import annotated, job


@pytest.fixture
def html(capsys, tmp_path):
    """Runs a command on some objects, and gives its page."""
    numbers = itertools.count()

    def saved(objects):
        path = tmp_path / f"{next(numbers)}.json"
        path.write_text(json.dumps(list(objects)))
        return path

    def run(command, *objects, members=(), flags=()):
        words = [command, "-f", saved(objects), *flags, "-o", "html"]
        words += [f"--member={name}={saved(members[name])}" for name in members]
        with pytest.raises(SystemExit) as exit_:
            main(list(map(str, words)))
        out, err = capsys.readouterr()
        assert exit_.value.code in (0, 1), err
        return out

    return run


@pytest.fixture
def hostile_html(html, tmp_path):
    """The page of a command on input that has markup in every name."""

    def run(command):
        resource = f"example.com/{HOSTILE}"
        sizes = {GPU: 8, resource: 8}
        clusters = [
            annotated(cluster(f"a{HOSTILE}", resources=sizes), down_at=5, down_for=5),
            cluster(f"b{HOSTILE}", taints=[HOSTILE]),
        ]
        jobs = [
            job(f"{name}{HOSTILE}", 0, namespace=HOSTILE, runs=20) for name in ("fits", "waits")
        ]
        for each, amount in zip(jobs, ("4", "16"), strict=True):
            (component,) = each["spec"]["components"]
            component["name"] = HOSTILE
            component["replicaRequirements"]["resourceRequest"] = {resource: amount}
        nodes = [node(HOSTILE, resources=sizes), pod(HOSTILE, cpu=1)]
        config = tmp_path / "<img src=x>.yaml"
        config.write_text("{apiVersion: karmada-sched/v1, kind: SchedulerConfiguration}")
        flags = {"plan": ["--each-cluster"], "simulate": ["--against", config]}.get(command, [])
        members = {f"a{HOSTILE}": nodes}
        return html(command, *clusters, *jobs, members=members, flags=flags)

    return run
