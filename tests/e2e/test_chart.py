"""The Helm chart, installed in one real API server for a Karmada that is another."""

import base64
import json
import re
import signal

import pytest
import urllib3
import yaml
from click.testing import CliRunner

from karmada_sched.cli.main import cli
from karmada_sched.testing import cluster, node
from karmada_sched.version import __version__
from tests.support import deploy
from tests.support.apiserver import RefusedError
from tests.support.cluster_proxy import ClusterProxy
from tests.support.crds import install, schemaless
from tests.support.helm import Release, helm, karmada_in
from tests.support.processes import eventually
from tests.support.servers import http_get

WORKS = "/apis/work.karmada.io/v1alpha1/works"
SCHEDULER = deploy.account("karmada-sched-scheduler")
KUBE_SCHEDULER = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
PLUGIN = '''from karmada_sched import hookimpl

class Picky:
    """Text such as {{ .Values }} and $(POD_IP) stays as it is."""

    @hookimpl
    def filter_clusters(self, binding):
        return {"east": "it is closed"} if binding.name.startswith("refused") else None
'''


@pytest.fixture(scope="module", autouse=True)
def _has_helm(require_binaries):
    require_binaries("helm")


@pytest.fixture(scope="module")
def host(start_api_server, api):
    """It is the member `east` too."""
    install(api, schemaless("work.karmada.io/v1alpha1", "Work"))
    api.new_namespace("karmada-es-east")
    server = start_api_server()
    try:
        server.create(node("a", cpu=8))
        yield server
    finally:
        server.close()


@pytest.fixture
def new_release(api, host, plane, tmp_path):
    """In a new namespace that holds what an installer of Karmada leaves."""
    api.create(cluster("east"))
    with ClusterProxy(api, {"east": host}) as proxy:

        def new(installer, **options):
            namespace = host.new_namespace()
            admin = api.write_kubeconfig("through-the-proxy", url=proxy.url).read_text()
            deploy.apply(host, karmada_in(namespace, installer, admin, **options))
            return Release(host, namespace, tmp_path)

        yield new


def succeeds(outcome):
    code, output = outcome
    assert code == 0, output


def works(api):
    return api.call("GET", WORKS)["items"]


def sent_to_members(api):
    return [each for work in works(api) for each in work["spec"]["workload"]["manifests"]]


def secret(release, name, key):
    return base64.b64decode(release.get("secrets", f"karmada-sched-{name}")["data"][key]).decode()


def user_of(api, token):
    review = {"spec": {"token": token}}
    status = api.call("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review)["status"]
    return status["user"].get("username")


def exists(api, manifest):
    try:
        return bool(api.get(manifest))
    except RefusedError:
        return False


def uninstall(api, release):
    for work in works(api):  # no execution controller runs here
        api.patch(work, metadata={"finalizers": None})
    succeeds(release.helm("uninstall", "karmada-sched"))


def wait_until_ready(process, ports):
    process.wait_until(lambda: http_get(ports["probes"], "/readyz")[0] == 200)


def test_one_install_gives_a_working_scheduler_and_uninstalling_takes_all_back(
    api, host, plane, new_release
):
    release = new_release("chart")
    succeeds(release.upgrade(plugins={"picky": PLUGIN}))
    names = [each["metadata"]["name"] for each in release.get("deployments")["items"]]
    assert names == ["karmada-controller-manager", "karmada-sched-scheduler"]
    pod = release.template("scheduler")["spec"]
    assert "karmada-kubeconfig" not in json.dumps(pod)
    assert api.token not in secret(release, "scheduler-config", "karmada.config")
    token = secret(release, "scheduler-config", "token")
    assert user_of(api, token) == "system:serviceaccount:karmada-system:karmada-sched-scheduler"
    shipped = deploy.manifests("scheduler/access")
    for manifest in shipped:
        stored = api.get(manifest)
        assert [stored.get(key) for key in ("rules", "subjects")] == [
            manifest.get(key) for key in ("rules", "subjects")
        ]

    labels = [each["metadata"]["labels"] for each in sent_to_members(api)]
    assert labels == [{"karmada.io/managed": "true"}] * 4  # or they would outlive the release
    deploy.apply(host, sent_to_members(api))  # as Karmada would
    process, ports = release.start(pod)
    try:
        wait_until_ready(process, ports)
        plane.expect(plane.submit("fits", replicas=2, cpu=4), {"east": 2})
        plane.expect(plane.submit("refused"), "NoClusterFit")
        assert process.stop(signal.SIGTERM) == 0
    finally:
        process.stop()

    uninstall(api, release)
    assert not works(api)
    assert not any(exists(api, each) for each in shipped)
    assert [each["metadata"]["name"] for each in release.get("secrets")["items"]] == [
        "karmada-kubeconfig"
    ]


def test_upgrades_renewals_and_a_rollback(api, new_release):
    release = new_release("karmadactl")
    succeeds(release.upgrade())
    first, token = release.template("scheduler"), secret(release, "scheduler-config", "token")

    code, _ = release.upgrade(config={"profils": []})
    assert code != 0
    assert "profils" in release.job_logs[-1]
    assert "profils" not in str(release.get("configmaps", "karmada-sched-settings"))
    named = {"members": [{"cluster": "east", "schedulerConfiguration": "east.yaml"}]}
    assert release.upgrade(config=named)[0] != 0
    assert "the schedulerConfiguration of east" in release.job_logs[-1]

    rule = {"apiGroups": ["example.com"], "resources": ["trainings"], "verbs": ["get"]}
    wish = {"group": "example.com", "resource": "trainings", "verb": "get"}
    config = {"profiles": [{"schedulerName": "default-scheduler"}, {"schedulerName": "batch"}]}
    settings = {"config": config | named, "configFiles": {"east.yaml": KUBE_SCHEDULER}}
    succeeds(release.upgrade(**settings, scheduler={"rules": [rule]}, members={"rules": [rule]}))
    assert release.template("scheduler") == first
    files = release.get("configmaps", "karmada-sched-settings")["data"]
    assert yaml.safe_load(files["config.yaml"])["profiles"] == config["profiles"]
    assert files["east.yaml"] == KUBE_SCHEDULER
    eventually(lambda: deploy.may(api, SCHEDULER, **wish))
    assert any(rule in each.get("rules", ()) for each in sent_to_members(api))

    succeeds(release.helm("rollback", "karmada-sched", "1"))
    eventually(lambda: deploy.may(api, SCHEDULER, **wish), False)
    assert not any(rule in each.get("rules", ()) for each in sent_to_members(api))
    assert user_of(api, token)  # running pods keep theirs until the kubelet brings the new one

    # One member has no namespace for Works yet. That holds up neither the token nor the others.
    api.create(cluster("early"))
    west = cluster("west")
    west["spec"]["impersonatorSecretRef"] = {"name": "west", "namespace": "elsewhere"}
    api.create(west)
    api.new_namespace("karmada-es-west")
    token = secret(release, "scheduler-config", "token")
    periodic = release.get("cronjobs", "karmada-sched-access")["spec"]["jobTemplate"]
    assert not release.run(periodic["spec"]["template"]["spec"])
    assert "cannot write the Works in karmada-es-early" in release.job_logs[-1]
    assert secret(release, "scheduler-config", "token") != token
    subjects = [each for sent in sent_to_members(api) for each in sent.get("subjects", ())]
    assert deploy.account("karmada-impersonator", "elsewhere") in subjects
    uninstall(api, release)


def test_every_server_starts_and_every_pod_is_restricted(api, host, new_release, tmp_path):
    release = new_release("karmadactl", leases="elsewhere")
    files = dict(zip(("tls.crt", "tls.key"), host.authority.issue("estimator"), strict=True))
    files = {
        name: path.read_text() for name, path in (files | {"ca.crt": host.authority.path}).items()
    }
    metadata = {"name": "pki", "namespace": release.namespace}
    host.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": files})
    values = {each: {"enabled": True} for each in ("webhook", "quota-controller")} | {
        "scheduler": {"name": "batch"},
        "descheduler": {"enabled": True, "args": ["--move-stuck-sets"]},
        "estimator": {"enabled": True, "certSecret": "pki"},
    }
    succeeds(outcome := release.upgrade(**values))
    assert "--lease elsewhere/karmada-scheduler-batch\n" in outcome[1]
    kept = [("webhook-cert", "ca.crt"), ("scheduler-config", "token")]
    before = [secret(release, *each) for each in kept]
    succeeds(helm("upgrade", "karmada-sched", deploy.FOLDER, "--reuse-values", *release.where))
    assert [secret(release, *each) for each in kept] == before  # its Job has not run yet
    (registration,) = deploy.manifests("webhook/registration")
    client = api.get(registration)["webhooks"][0]["clientConfig"]
    descheduler = deploy.account("karmada-sched-descheduler")
    assert deploy.may(api, descheduler, group="batch", resource="jobs", verb="get")
    # What NOTES.txt tells the user to run knows where those rights are.
    (flag,) = re.findall(r"doctor --kubeconfig \S+ (.*)", outcome[1])
    command = ["doctor", f"--kubeconfig={api.kubeconfig}", "-ojson", *flag.split()]
    findings = json.loads(CliRunner().invoke(cli, command).stdout)["findings"]
    assert [e["state"] for e in findings if e["check"].startswith("rights of")] == ["ok"] * 5

    deploy.apply(host, sent_to_members(api))
    started = {each: release.start(release.template(each)["spec"]) for each in values}
    try:
        for process, ports in started.values():
            wait_until_ready(process, ports)
        leases = "/apis/coordination.k8s.io/v1/namespaces/elsewhere/leases"
        eventually(
            lambda: [each["metadata"]["name"] for each in api.call("GET", leases)["items"]],
            ["karmada-descheduler", "karmada-sched-quota-controller", "karmada-scheduler-batch"],
        )
        url = urllib3.util.parse_url(client["url"])
        assert url.host == f"karmada-sched-webhook.{release.namespace}.svc"
        with urllib3.HTTPSConnectionPool(
            "127.0.0.1",
            started["webhook"][1]["https"],
            server_hostname=url.host,
            ca_cert_data=base64.b64decode(client["caBundle"]).decode(),
        ) as webhook:
            assert webhook.request("POST", url.path, json={}).status == 400
    finally:
        for process, _ in started.values():
            process.stop()

    strict = {"name": "strict", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    host.create({"apiVersion": "v1", "kind": "Namespace", "metadata": strict})
    workloads = [
        each
        for each in render(values | {"plugins": {"picky": PLUGIN}})
        if "template" in each.get("spec", ())
    ]
    assert len(workloads) == len(values) + 3  # and the Jobs that check, grant and revoke

    def admit(spec):
        pod = {"metadata": {"name": "pod"}, "spec": spec}
        host.call("POST", "/api/v1/namespaces/strict/pods?dryRun=All", pod)

    for each in workloads:
        admit(each["spec"]["template"]["spec"])
    with pytest.raises(RefusedError, match="PodSecurity"):
        admit(workloads[0]["spec"]["template"]["spec"] | {"securityContext": {}})
    uninstall(api, release)
    assert not exists(api, registration)


def template(values, chart=deploy.FOLDER):
    flags = [f"--set-json={key}={json.dumps(value)}" for key, value in values.items()]
    return helm("template", chart, *flags)


def render(values, chart=deploy.FOLDER):
    succeeds(outcome := template({"karmada.secret": "admin"} | values, chart))
    return [each for each in yaml.safe_load_all(outcome[1]) if each]


def test_it_lints_and_its_package_holds_all_that_it_reads(tmp_path):
    succeeds(helm("lint", "--strict", deploy.FOLDER))
    succeeds(helm("package", deploy.FOLDER, "--destination", tmp_path))
    packaged = render({}, tmp_path / f"karmada-sched-{__version__}.tgz")
    assert packaged == render({})
    assert f"'karmada-sched:{__version__}'" in str(packaged)


@pytest.mark.parametrize(
    ("name", "profiles"), [("default-scheduler", [{}]), ("batch", [{"schedulerName": "other"}])]
)
def test_profiles_that_leave_the_lease_its_name_are_taken(name, profiles):
    assert render({"scheduler.name": name, "config": {"profiles": profiles}})


def test_with_leases_elsewhere_only_services_are_granted_in_karmada_system():
    servers = {f"{each}.enabled": True for each in ("descheduler", "quota-controller")}
    objects = render(servers | {"karmada.leaseNamespace": "elsewhere"})
    (job,) = (e for e in objects if e["kind"] == "Job" and "access" in e["metadata"]["name"])
    rights = json.loads(job["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"])
    roles, bound = (
        {
            (e["metadata"]["namespace"], e["metadata"]["name"]): e
            for e in rights
            if e["kind"] == kind
        }
        for kind in ("Role", "RoleBinding")
    )
    assert roles.keys() ^ bound.keys() == {("elsewhere", "karmada-sched-status-reader")}
    granted = {
        (namespace, resource)
        for (namespace, _), role in roles.items()
        for rule in role["rules"]
        for resource in rule["resources"]
    }
    assert granted == {
        ("karmada-system", "services"),
        ("elsewhere", "leases"),
        ("elsewhere", "configmaps"),
    }


def test_the_servers_pods_take_annotations_for_scraping():
    marks = {"prometheus.io/scrape": "true", "prometheus.io/port": "8080"}
    (server,) = (each for each in render({"podAnnotations": marks}) if each["kind"] == "Deployment")
    assert server["spec"]["template"]["metadata"]["annotations"] == marks


def test_a_change_of_a_plugin_file_rolls_the_pods():
    def pods(source):
        objects = render({"plugins": {"picky": source}})
        return [each["spec"]["template"] for each in objects if each["kind"] == "Deployment"]

    assert pods(PLUGIN) != pods(f"{PLUGIN}\n")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"karmada.secret": ""}, "or set karmada.secret"),
        ({"schedular.replicas": 1}, "schedular"),
        ({"scheduler.replicas": "two"}, "replicas"),
        ({"scheduler.args": ["--scheduler-name=batch"]}, "which is for the chart to set"),
        ({"scheduler.args": ["--scheduler_name", "batch"]}, "has --scheduler_name,"),
        ({"scheduler.args": ["--leader-elect-resource-name=x"]}, "which is for the chart to set"),
        ({"scheduler.args": ["--leader-elect=false"]}, "which is for the chart to set"),
        ({"configFiles": {"config.yaml": ""}}, "config.yaml"),
        ({"scheduler.rules": [{"apiGroups": [""], "resources": ["pods"]}]}, "verbs"),
        ({"config": {"profiles": [{"schedulerName": "batch"}]}}, "set scheduler.name"),
        ({"config": "profiles: [{schedulerName: batch}]"}, "set scheduler.name"),
        ({"descheduler.name": "batch"}, "name"),
        ({"plugins": {"cost.py": ""}}, "cost.py"),
        ({"estimator.enabled": True}, "certSecret"),
        ({"webhook.enabled": True}, "quota-controller"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, words):
    code, output = template({"karmada.secret": "admin"} | values)
    assert code != 0
    assert words in output
