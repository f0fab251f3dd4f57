"""Members whose pods come, end and are refused, with the controllers that keep them so."""

import itertools
import json
from collections import deque

from karmada_sched.engine.events import RoomGained
from karmada_sched.member.holds.index import largest_first
from karmada_sched.testing import deployment, node, placement, pod
from tests.karmada_sched.engine.jobs import binding_of, job, job_cluster
from tests.karmada_sched.engine.objects import ONE, report
from tests.karmada_sched.engine.rig import Rig
from tests.karmada_sched.member.followed import Followed
from tests.support.plane import shares

NO_NODE = "0/1 nodes are available: 1 Insufficient cpu."


def unbound(**options):
    condition = {"type": "PodScheduled", "status": "False", "message": NO_NODE}
    return pod("", **options) | {"status": {"phase": "Pending", "conditions": [condition]}}


def refusal(owner, message="denied by the policy picky"):
    metadata = {"name": f"{owner}.1", "namespace": "default"}
    event = {"reason": "FailedCreate", "involvedObject": {"name": owner}, "message": message}
    return {"apiVersion": "v1", "kind": "Event", "metadata": metadata, **event}


class App:
    """A Deployment or a Job with its binding, and the pods that it truly has."""

    def __init__(self, resource, rules, replicas, cpu):
        self.name, self.is_job, self.cpu = (
            resource["metadata"]["name"],
            resource["kind"] == "Job",
            cpu,
        )
        self.resource = resource
        self.binding = binding_of(resource, rules, replicas=replicas, cpu=cpu)
        self.labels = {"job-name" if self.is_job else "app": self.name}
        self.pods, self.succeeded = {}, {}
        """Both by cluster."""

    def is_complete_on(self, cluster):
        return (
            self.is_job and self.succeeded.get(cluster, 0) >= self.resource["spec"]["completions"]
        )

    def wants(self, cluster, share):
        left = self.resource["spec"].get("completions", 2**31) - self.succeeded.get(cluster, 0)
        return min(share, left)

    def status(self, cluster):
        count = len(self.pods.get(cluster, ()))
        if not self.is_job:
            return {"replicas": count, "readyReplicas": count, "observedGeneration": 1}
        done = [{"type": "Complete", "status": "True"}] * self.is_complete_on(cluster)
        return {"active": count, "succeeded": self.succeeded.get(cluster, 0), "conditions": done}


class BehindOurEstimator(Followed):
    """It answers questions, but the scheduler sees none of its pods."""

    table = None


class BehindKarmadasEstimator(BehindOurEstimator):
    """It does not know whose pods have come, either."""

    def __init__(self, *objects):
        super().__init__(*objects, is_followed=False)

    def estimate(self, run, demand, reserved):
        return super().estimate(run, demand, largest_first(reserved))


class Fleet(Rig):
    """Each member is one node. What happens there reaches the engine only through `deliver`."""

    def __init__(self, *plugins, sizes, followed=True, member=Followed, **options):
        self.sizes, self.apps, self.lagging = sizes, {}, deque()
        self.members = {name: member(node("n", cpu=size)) for name, size in sizes.items()}
        self.refuses = lambda cluster, app: False
        self._serials = itertools.count()
        members = self.members if followed else {}
        super().__init__(*plugins, members=members, reads_templates=True, **options)
        self.put(*(job_cluster(name, cpu=size) for name, size in sizes.items()))

    def service(self, name="web", replicas=2, cpu=1, rules=None, **pod_spec):
        resource = deployment(name, replicas=replicas, cpu=cpu, **pod_spec)
        return self.add(App(resource, rules or placement(), replicas, cpu))

    def job(self, name="job", pods=1, cpu=1, rules=ONE, **spec):
        template = deployment(name, cpu=cpu)["spec"]["template"]
        resource = job(name, pods, **{"completions": pods, "template": template} | spec)
        return self.add(App(resource, rules, pods, cpu))

    def add(self, app):
        self.apps[app.name] = app
        self.put(app.resource, app.binding)
        return app

    def edit(self, app, **spec):
        self.patch(app.resource, spec=spec)
        version = self.get(app.resource)["metadata"]["resourceVersion"]
        self.patch(app.binding, spec={"resource": {"resourceVersion": version}})

    def shares(self, app):
        return shares(self.get(app.binding))

    def used(self, cluster):
        return sum(each.cpu * len(each.pods.get(cluster, ())) for each in self.apps.values())

    def reconcile(self, app):
        """As the members' controllers and schedulers do."""
        placed = self.shares(app)
        for cluster in self.sizes:
            own, wanted = (
                app.pods.setdefault(cluster, []),
                app.wants(cluster, placed.get(cluster, 0)),
            )
            while len(own) > wanted:
                self.end_pod(app, cluster)
            if len(own) < wanted and self.refuses(cluster, app):
                self.lagging.append((self.members[cluster].put, refusal(app.name)))
                continue
            while len(own) < wanted and self.used(cluster) + app.cpu <= self.sizes[cluster]:
                name = f"{app.name}-{next(self._serials)}"
                own.append(pod("n", cpu=app.cpu, name=name, labels=app.labels))
                self.lagging.append((self.members[cluster].put, own[-1]))

    def end_pod(self, app, cluster, *, succeeds=False):
        self.lagging.append((self.members[cluster].delete, app.pods[cluster].pop()))
        app.succeeded[cluster] = app.succeeded.get(cluster, 0) + succeeds

    def deliver(self):
        while self.lagging:
            change, manifest = self.lagging.popleft()
            change(manifest)
        self.engine.apply(RoomGained(list(self.members)), self.now)

    def report(self, app):
        report(self, app.binding, **{name: app.status(name) for name in self.shares(app)})

    def summarise(self):
        for name in (each for each in self.sizes if self.get(job_cluster(each))):
            summary = {"resourceSummary": {"allocated": {"cpu": str(self.used(name))}}}
            if (
                self.get(job_cluster(name))["status"]["resourceSummary"].get("allocated")
                != summary["resourceSummary"]["allocated"]
            ):
                self.patch(job_cluster(name), status=summary)

    def live(self, seconds=20, step=5):
        """Let time pass while all goes as it should."""
        for _ in range(seconds // step):
            self.run(step)
            for app in self.apps.values():
                self.reconcile(app)
                if [
                    each.get("status")
                    for each in self.get(app.binding).get("status", {}).get("aggregatedStatus", [])
                ] != [app.status(name) for name in self.shares(app)]:
                    self.report(app)
            self.deliver()
            self.summarise()
        self.run(1)

    def marks(self, app):
        annotations = self.get(app.binding)["metadata"]["annotations"]
        return json.loads(annotations.get("karmada-sched/stranded", "{}"))

    def warnings(self):
        return [message for reason, message in self.events if reason == "Stranded"]
