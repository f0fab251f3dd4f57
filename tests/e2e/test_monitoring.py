"""The shipped rules and dashboard, by promtool and against what a real scheduler exports."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from karmada_sched.testing import configuration, node
from tests.karmada_sched.engine.objects import ONE
from tests.support.plane import LASTING_LEASE
from tests.support.processes import eventually, find_binary
from tests.support.servers import http_get

FOLDER = Path(__file__).parents[2] / "contrib/deploy/monitoring"
ALERTS = FOLDER / "alerts.yaml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
ON_OUR_METRICS = [each for each in RULES if "kube_cronjob_" not in each["expr"]]
DASHBOARD = json.loads((FOLDER / "dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
ADDED_BY_PROMETHEUS = {"job", "instance"}


@pytest.fixture
def promtool(require_binaries, tmp_path):
    require_binaries("promtool")

    def run(*arguments, file=None, text=None):
        if file:
            (path := tmp_path / "input.json").write_text(json.dumps(file))
            arguments = (*arguments, path)
        command = [find_binary("promtool"), *arguments]
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def firing_within_an_hour(series, expected):
    """A test of promtool's: just these alerts fire at some time. A value is a minute."""
    query = 'group by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1h]))'
    samples = [{"labels": f'{{alertname="KarmadaSched{each}"}}', "value": 1} for each in expected]
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": "60m", "exp_samples": samples}],
    }
    return {"rule_files": [str(ALERTS)], "tests": [test]}


def ours(name, instance="a", **labels):
    pairs = (f'{key}="{value}"' for key, value in {"instance": instance, **labels}.items())
    return f'karmada_sched_{name}{{job="s",{",".join(pairs)}}}'


FAULTS, STARTED = (
    ours("waiting_bindings", cause="Fault"),
    ours("placements_total", outcome="started"),
)
STRANDED = ours("placements_total", outcome="stranded")
LOST = ours("lost_work_seconds_total", reason="preempted", resource="cpu")
USAGE = ours("tenant_usage", tenant="t", resource="cpu")
SYNCED = ours("member_state", cluster="east", state="synced")
EVICTIONS, ELECTED = "karmada_sched_evictions_total", "leader_election_master_status"
CREATED, RENEWED = (
    f'kube_cronjob_{name}{{cronjob="karmada-sched-access",namespace="karmada-system"}}'
    for name in ("created", "status_last_successful_time")
)
HEALTHY = {FAULTS: "0x60", USAGE: "10x60", SYNCED: "1x60", ours("config_up_to_date"): "1x60"}
CASES = {
    "a full fleet": (
        {
            ours("waiting_bindings", cause="Room"): "5000+10x60",
            ours("longest_wait_seconds", cause="Room"): "86400+60x60",
            ours("waiting_bindings", cause="Quota"): "100x60",
        },
        None,
    ),
    "a change of leader": (
        {
            FAULTS: "0x20 stale",
            USAGE: "10x20 stale",
            LOST: "900000x20 stale",
            STRANDED: "50x20 stale",
            ours("waiting_bindings", "b", cause="Fault"): "_x23 0x37",
            ours("longest_wait_seconds", "b", cause="Turn"): "_x23 0 60 120 0x34",
            ours("tenant_usage", "b", tenant="t", resource="cpu"): "_x23 10x37",
        },
        None,
    ),
    "no leader": ({FAULTS: "0x20 stale"}, "NoLeader"),
    "no leader of a second scheduler": (
        {f"{name}{{job='batch',instance='b'}}": "0x60" for name in (EVICTIONS, ELECTED)},
        "NoLeader",
    ),
    "a dry run, which holds no Lease": ({f"{EVICTIONS}{{job='dry',instance='b'}}": "0x60"}, None),
    "a standby": (
        {f"{name}{{job='s',instance='b'}}": "0x60" for name in (EVICTIONS, ELECTED)},
        None,
    ),
    "a reload": ({ours("config_up_to_date"): "1x9 0 0 1x48"}, None),
    "a bad file on a standby": (
        {ours("config_up_to_date", "b"): "1x9 0x50"},
        "ConfigurationNotInForce",
    ),
    "a jam": ({ours("longest_wait_seconds", cause="Turn"): "0+60x60"}, "QueueNotMoving"),
    "a fault that passes": ({FAULTS: "0x9 3x5 0x44"}, None),
    "a fault that stays": ({FAULTS: "0x9 1x50"}, "BindingsFail"),
    "a member that is listed": ({SYNCED: "0 0 1x58"}, None),
    "a member that is lost": ({SYNCED: "1x9 0x50"}, "MemberOutOfSight"),
    "a few of many are stranded": ({STARTED: "0+100x60", STRANDED: "0+1x60"}, None),
    "one of two is stranded": ({STARTED: "0x9 1x50", STRANDED: "0x9 1x50"}, None),
    "many are stranded": ({STARTED: "0+2x60", STRANDED: "0+1x60"}, "PodsStranded"),
    "some preemption": ({LOST: "0+60x60"}, None),
    "much lost work": ({LOST: "0+6000x60"}, "EvictionsWasteWork"),
    # promtool's clock starts at 0, so a time below that is in the past.
    "a chart that is new": ({CREATED: "0x60"}, None),
    "tokens that are renewed": ({CREATED: "-900000x60", RENEWED: "-600+60x60"}, None),
    "tokens that were renewed": ({CREATED: "-900000x60", RENEWED: "-86400x60"}, "TokensNotRenewed"),
    "tokens that never were": ({CREATED: "-86400x60"}, "TokensNotRenewed"),
}


@pytest.mark.parametrize(("series", "alert"), CASES.values(), ids=CASES)
def test_an_alert_fires_only_when_it_should(promtool, series, alert):
    promtool("test", "rules", file=firing_within_an_hour(HEALTHY | series, filter(None, [alert])))


def test_the_rules_are_valid_and_each_has_a_case(promtool):
    promtool("check", "rules", ALERTS)
    tested = {f"KarmadaSched{alert}" for _, alert in CASES.values() if alert}
    assert tested == {rule["alert"] for rule in RULES}


def test_every_panels_query_parses(promtool):
    queries = [each["expr"].replace("$__rate_interval", "5m") for each in TARGETS]
    rules = [{"record": f"panel:{n}", "expr": query} for n, query in enumerate(queries)]
    promtool("check", "rules", file={"groups": [{"name": "panels", "rules": rules}]})


def unknown_names(query, text, samples):
    """The metrics, labels and values that a query or its text names, and no sample has."""
    labels = set(ADDED_BY_PROMETHEUS)
    for name, matchers in re.findall(r"\b((?:karmada|leader)_\w+)(?:\{(.*?)\})?", query):
        if not (own := [each.labels for each in samples if each.name == name]):
            yield name
        labels.update(*own)
        for key, operator, value in re.findall(r'(\w+)(=~|!~|!=|=)"(.*?)"', matchers):
            found = {each[key] for each in own if key in each}
            is_variable = value.startswith("$")
            wanted = set() if is_variable or operator[0] == "!" else set(value.split("|"))
            if key not in ADDED_BY_PROMETHEUS and not (found and wanted <= found):
                yield f"{name}{{{key}={value}}}"
    grouped = " ".join(re.findall(r"(?:\bby \(|label_values\(\w+,)(.*?)\)", query))
    shown = re.findall(r"(?:\{\{|\$labels\.)(\w+)", text)
    yield from {*re.findall(r"\w+", grouped), *shown} - labels


def test_a_real_full_fleet_has_all_that_is_named_and_fires_nothing(
    plane, promtool, tmp_path, monkeypatch
):
    team = {"name": "team", "namespaces": [plane.namespace], "nominal": {"cpu": 3}}
    path = tmp_path / "config.json"
    path.write_text(json.dumps(configuration({"FairShare": {"tenants": [team]}})))
    plane.clusters(a=4)
    plane.api.create(node("n", cpu=4))
    monkeypatch.setenv("KUBECONFIG", str(plane.api.kubeconfig))
    flags = f"--config={path}", "--plugins=*,FairShare", "--member=a=context:test"
    leader, standby = (
        plane.start(
            "scheduler", *flags, f"--kubeconfig={plane.api.kubeconfig}", *LASTING_LEASE, elect=True
        )
        for _ in range(2)
    )
    plane.expect(plane.submit("fits", ONE, components={"w": (4, {"cpu": 1})}), {"a": 0})
    plane.submit("set", ONE, components={"w": (2, {"cpu": 1})})
    plane.submit("replicas", replicas=2)
    eventually(lambda: leader.metric("karmada_sched_waiting_bindings", cause="Room"), 2)
    assert leader.metric("karmada_sched_tenant_usage", tenant="team", resource="cpu") == 4
    assert leader.metric("karmada_sched_held_room", purpose="placement", resource="cpu") == 4
    assert leader.metric("karmada_scheduler_schedule_attempts_total", result="error") == 0

    text, idle = (http_get(each.http_port, "/metrics")[1] for each in (leader, standby))
    assert not re.search("^karmada_sched_(tenant|waiting|longest|held)", idle, re.MULTILINE)
    promtool("check", "metrics", text=text)
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    queries = [
        *((each["expr"], str(each["annotations"])) for each in ON_OUR_METRICS),
        *((each["expr"], each.get("legendFormat", "")) for each in TARGETS),
        *((each["query"], "") for each in DASHBOARD["templating"]["list"]),
    ]
    assert [name for each in queries for name in unknown_names(*each, samples)] == []
    mistaken = 'sum by (c) (karmada_sched_held_room{purpose="x"}) + karmada_y'
    assert len(list(unknown_names(mistaken, "{{d}}", samples))) == 4

    series = {}
    for each in samples:
        labels = ",".join(f"{key}={json.dumps(value)}" for key, value in each.labels.items())
        growth = each.value if each.name.endswith("_total") else 0
        series[f"{each.name}{{{labels}}}"] = f"{each.value:f}+{growth:f}x60"
    promtool("test", "rules", file=firing_within_an_hour(series, []))
