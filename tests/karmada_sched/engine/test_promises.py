"""A placement is a promise, whatever becomes of pods, watches, leaders and members."""

import random
from collections import Counter

import pytest

from karmada_sched.engine.effects import Place, Revise
from tests.karmada_sched.engine.living import BehindKarmadasEstimator, BehindOurEstimator, Fleet

SIGHTS = {
    "nodes": {},
    "our estimator": {"member": BehindOurEstimator},
    "Karmada's estimator": {"member": BehindKarmadasEstimator},
    "summaries": {"followed": False},
}


class Unruly(Fleet):
    """Its members refuse some shapes: their pods, or else the workload that Karmada applies."""

    def __init__(self, seed, sight):
        self.restarted_at, self.placed_at = [], {}
        super().__init__(sizes=dict.fromkeys("abc", 6), **SIGHTS[sight])
        self.rng, self.seen = random.Random(seed), Counter()
        refused = {(self.rng.choice("abc"), cpu) for cpu in (1, 2, 2)}
        self.refuses = lambda cluster, app: (cluster, app.cpu) in refused
        self.not_applied = {each for each in sorted(refused) if self.rng.random() < 0.5}
        # Only a member's own pods tell of an end that the status does not show yet.
        self.status_lags = sight == "nodes"
        # Karmada's estimator cannot be asked whether it has seen the pods that a status shows.
        self.watch_lags = sight != "Karmada's estimator"

    def status(self, app, cluster):
        """By the time that a pod is ready, every watch has shown it."""
        status = app.status(cluster)
        if "readyReplicas" in status:
            unseen = [manifest for _, manifest in self.lagging]
            status["readyReplicas"] = sum(pod not in unseen for pod in app.pods.get(cluster, ()))
        return status

    def report(self, app, *, cannot_apply_an_edit=False):
        entries = [
            {"clusterName": name, "appliedMessage": "denied"}
            if cannot_apply_an_edit or (name, app.cpu) in self.not_applied
            else {"clusterName": name, "status": self.status(app, name)}
            for name in self.shares(app)
        ]
        self.patch(app.binding, status={"aggregatedStatus": entries})

    def owed(self, cluster):
        """What the placements there want, but for those that the member refuses."""
        apps = (each for each in self.apps.values() if not self.refuses(cluster, each))
        return sum(e.cpu * e.wants(cluster, self.shares(e).get(cluster, 0)) for e in apps)

    def perform(self, write):
        app = self.apps[write.stored.binding.resource.name]
        before, ended = self.shares(app), super().perform(write)
        if self.shares(app) != before:
            self.placed_at[app.name] = self.now
        if isinstance(write, Place | Revise):
            for cluster, size in self.sizes.items():
                assert self.owed(cluster) <= size, "room is booked twice"
                assert len(app.pods.get(cluster, ())) <= self.shares(app).get(cluster, 0), "lost"
                assert cluster in self.shares(app) or not app.succeeded.get(cluster), "run again"
            self.seen.update(getattr(write, "outcomes", ()))
        return ended

    def restart(self):
        super().restart()
        self.restarted_at.append(self.now)

    def may_have_run(self, app):
        """An apply error hides a Job's past from a new leader, which can then only report it."""
        stored = self.engine.state.records[f"default/{app.binding['metadata']['name']}"].stored
        name, placed_at = next(iter(self.shares(app)), ""), self.placed_at.get(app.name)
        if not app.is_job or (name, app.cpu) not in self.not_applied:
            return False
        is_new_leader = any(placed_at < each < placed_at + 130 for each in self.restarted_at)
        return is_new_leader and name in stored.stranded

    def arrive(self):
        name, pods, cpu = f"app{len(self.apps)}", self.rng.randint(1, 2), self.rng.randint(1, 2)
        if len(self.apps) < 2:
            self.service(name, pods, cpu)
        else:
            self.job(name, pods, cpu, completions=pods * self.rng.randint(1, 3))

    def end_pods(self, chance, success):
        for app in self.apps.values():
            for cluster, pods in app.pods.items():
                if pods and self.rng.random() < chance:
                    self.end_pod(app, cluster, succeeds=app.is_job and self.rng.random() < success)
                    if not self.status_lags or self.rng.random() < 0.5:
                        self.report(app)

    def play_ten_seconds(self):
        """Each part lags behind the others, but none for a minute."""
        rng, is_late = self.rng, self.now % 50 < 10
        if len(self.apps) < 14 and rng.random() < 0.4:
            self.arrive()
        self.end_pods(0.08, success=0.7)
        for app in self.apps.values():
            if is_late or rng.random() < 0.4:
                self.reconcile(app)
                self.report(app)
            elif rng.random() < 0.03:
                self.report(app, cannot_apply_an_edit=True)
        if is_late or not self.watch_lags or rng.random() < 0.5:
            self.deliver()
        if rng.random() < 0.04:
            self.restart()
        self.run(pause := rng.uniform(0, 10))
        self.summarise()
        self.run(10 - pause)


@pytest.mark.parametrize("sight", SIGHTS)
def test_no_room_is_booked_twice_no_work_is_lost_and_all_runs_in_the_end(sight):
    seen = Counter()
    for seed in (0, 1, 2, 25):
        fleet = Unruly(seed, sight)
        for _ in range(70):
            fleet.play_ten_seconds()
        for _ in range(30):
            fleet.live(60, step=30)
            fleet.end_pods(1, success=1)
        fleet.live(600, step=60)
        for app in fleet.apps.values():
            running = sum(map(len, app.pods.values()))
            is_done = any(map(app.is_complete_on, fleet.sizes))
            story = fleet.engine.state.records[f"default/{app.binding['metadata']['name']}"].tell()
            lacking = app.binding["spec"]["replicas"] - running
            room = (fleet.sizes[c] - fleet.used(c) for c in "abc" if not fleet.refuses(c, app))
            has_no_room = max(room) < lacking * app.cpu
            assert is_done or not lacking or has_no_room or fleet.may_have_run(app), (seed, story)
            seen["done"] += is_done
        seen += fleet.seen
    assert min(seen["rescued"], seen["done"] / 10) > 2  # or else the seeds never get there
