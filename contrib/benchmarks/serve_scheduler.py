"""Times `serve scheduler` on bursts of bindings, beside Karmada's scheduler if given.

python -m contrib.benchmarks.serve_scheduler [--peer PATH] [SCENARIO]...

The scenarios are rate, limited, estimators, crowd and scale.
Keep `scale` last: deleting its bindings outlasts the API server's time-out.
"""

import argparse
import contextlib
import itertools
import random
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from contrib.benchmarks.harness import cpu_seconds, peak_mib, report
from karmada_sched.testing import cluster, node
from tests.support.apiserver import ApiServer
from tests.support.crds import install_karmada
from tests.support.plane import APPLIED, Plane, condition, shares
from tests.support.processes import Process, eventually, free_port
from tests.support.servers import Servers, http_get
from tests.support.wire import write_dump

OURS = (sys.executable, "-m", "karmada_sched", "serve", "scheduler")
FAST = ("--kube-api-qps=5000", "--kube-api-burst=5000")
REPLICAS = 10
CROWD_SECONDS = 254


class Bench:
    def __init__(self, api: ApiServer, servers: Servers, peer: Path | None) -> None:
        self.api, self.servers, self.plane = api, servers, Plane(api, servers)
        self.programs = {"Karmada": (peer,), "ours": OURS} if peer else {"ours": OURS}

    def clusters(self, count: int) -> None:
        rng = random.Random(1)
        self.api.delete_all(cluster("any"))
        sizes = (rng.randrange(2000, 8000) for _ in range(count))
        self.api.create_all(
            cluster(f"member{n}", cpu=cores, memory=f"{cores * 4}Gi", pods=cores * 10)
            for n, cores in enumerate(sizes)
        )

    def bindings(self, count: int, shapes: int = 1000) -> list[dict[str, Any]]:
        self.api.delete_all(self.plane.draft())
        return self.api.create_all(
            self.plane.draft(
                f"app-{n}", replicas=REPLICAS, cpu=f"{100 + n % shapes}m", memory="256Mi"
            )
            for n in range(count)
        )

    def burst(self, label: str, command: Sequence[object], count: int, shapes: int = 1000) -> None:
        """Start a scheduler on waiting bindings, and time it from its first result to its last."""
        self.bindings(count, shapes)
        port = free_port()
        flags = [f"--kubeconfig={self.api.kubeconfig}", "--leader-elect=false"]
        flags += [f"--metrics-bind-address=127.0.0.1:{port}", "--health-probe-bind-address=0"]
        process = Process([*command, *flags], self.servers.folder / "scheduler.log")
        try:
            pid, cpu_at = process.popen.pid, {}
            while scheduled(port) < count:
                for _ in range(20):  # showing the metrics takes time from the work
                    process.wait_until(lambda: True)
                    time.sleep(0.25)
                    cpu_at[time.time()] = cpu_seconds(pid)
            memory = peak_mib(pid)
        finally:
            process.stop()
        stored = self.api.list(self.plane.draft())
        if sum(condition(each).get("reason") == "Success" for each in stored) < count * 0.99:
            raise RuntimeError(f"{label}: bindings were left unscheduled")
        progress = progress_of(stored)
        tenth = max(len(progress) // 10, 3)
        first, last = rate(progress[:tenth]), rate(progress[-tenth:])
        ends = f"first tenth {first:.0f}, last {last:.0f}"
        used = f"{memory:.0f} MiB, {cpu_for_each(progress, cpu_at) * 1000:.1f} ms of CPU each"
        report(label, rate(progress), "/s", note=f"{ends}; {used}")

    def ceiling(self, count: int) -> None:
        """The two patches alone, with no decision, watch or event."""
        targets = [{"name": f"member{n}", "replicas": 1} for n in range(REPLICAS)]
        now = "2026-01-01T00:00:00Z"
        done = {
            "type": "Scheduled",
            "status": "True",
            "reason": "Success",
            "message": "",
            "lastTransitionTime": now,
        }

        def write(each: dict[str, Any]) -> None:
            self.api.patch(
                each, metadata={"annotations": {APPLIED: "{}"}}, spec={"clusters": targets}
            )
            self.api.set_status(each, {"conditions": [done], "lastScheduledTime": now})

        waiting, started = self.bindings(count), time.perf_counter()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(write, waiting))
        report("the API server's ceiling", count / (time.perf_counter() - started), "/s")

    def rate(self) -> None:
        self.clusters(100)
        for name, command in self.programs.items():
            self.burst(f"{name}: 1,500 bindings", (*command, *FAST), 1500)
        self.ceiling(1500)

    def limited(self) -> None:
        self.clusters(100)
        for name, command in self.programs.items():
            self.burst(f"{name}: at the default rate limit", command, 600)

    def scale(self) -> None:
        self.clusters(100)
        for count in (1500, 15_000):
            self.burst(f"ours: {count:,} bindings", (*OURS, *FAST), count)

    def crowd(self) -> None:
        """2,000 bindings fit nowhere, while each of 100 clusters updates every 10 seconds."""
        self.clusters(100)
        self.api.delete_all(self.plane.draft())
        self.api.create_all(
            self.plane.draft(f"huge-{n}", replicas=1_000_000 + n) for n in range(2000)
        )
        earlier = self.patches("resourcebindings")
        server, waits = self.plane.start(), []
        with self.drifting(100):
            end = time.perf_counter() + CROWD_SECONDS
            while (started := time.perf_counter()) < end:
                app = self.plane.submit(f"new-{len(waits)}")
                eventually(lambda app=app: shares(self.api.get(app)), seconds=CROWD_SECONDS)
                waits.append(time.perf_counter() - started)
                time.sleep(2)
        decisions = server.metric("karmada_scheduler_schedule_attempts_total")
        server.stop()
        report("crowd: the wait behind their first decisions", waits.pop(0), "s")
        report("crowd: a new binding's longest wait after", max(waits), "s", 2, f"of {len(waits)}")
        report("crowd: its median wait", statistics.median(waits), "s")
        report("crowd: decisions", decisions, "")
        report("crowd: binding writes", self.patches("resourcebindings") - earlier, "")
        report("crowd: events of failures", len(self.plane.events("ScheduleBindingFailed")), "")

    @contextlib.contextmanager
    def drifting(self, count: int) -> Iterator[None]:
        """Meanwhile, each cluster's spare room goes up or down every 10 seconds."""
        rng, over = random.Random(2), threading.Event()

        def drift() -> None:
            for number in itertools.cycle(range(count)):
                if over.wait(10 / count):
                    return
                used = {"allocated": {"cpu": str(rng.randrange(500))}}
                self.api.set_status(cluster(f"member{number}"), {"resourceSummary": used})

        with ThreadPoolExecutor(1) as pool:
            drifts = pool.submit(drift)
            try:
                yield
            finally:
                over.set()
            drifts.result()

    def patches(self, resource: str) -> float:
        """How many the API server has had since it started."""
        families = text_string_to_metric_families(self.api.call("GET", "/metrics"))
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == "apiserver_request_total"
            and (sample.labels["verb"], sample.labels["resource"]) == ("PATCH", resource)
        )

    def estimators(self) -> None:
        self.clusters(30)
        dump = write_dump(
            self.servers.folder / "member.json", [node(f"n{n}", cpu=32) for n in range(100)]
        )
        for number in range(30):
            server = self.servers(
                "estimator", f"--cluster-name=member{number}", f"--snapshot={dump}"
            )
            self.plane.publish(f"member{number}", server.port)
        command = (*OURS, *FAST, "--enable-scheduler-estimator")
        self.burst("ours: 30 estimators", command, 300, shapes=4)
        server.popen.send_signal(signal.SIGSTOP)
        self.burst("ours: 30 estimators, one of them hung", command, 300, shapes=4)


def scheduled(port: int) -> float:
    name = 'karmada_scheduler_schedule_attempts_total{result="scheduled"'
    lines = http_get(port, "/metrics")[1].splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def progress_of(stored: Sequence[dict[str, Any]]) -> list[tuple[float, float]]:
    """How many were scheduled by the end of each second. The work ended within the last."""
    times = (each.get("status", {}).get("lastScheduledTime") for each in stored)
    seconds = sorted(datetime.fromisoformat(each).timestamp() for each in times if each)
    return list({second: done for done, second in enumerate(seconds, 1)}.items())[:-1]


def rate(progress: Sequence[tuple[float, float]]) -> float:
    (start, first), (end, last) = progress[0], progress[-1]
    return (last - first) / max(end - start, 1e-9)


def cpu_for_each(progress: Sequence[tuple[float, float]], cpu_at: dict[float, float]) -> float:
    """In the same seconds as the rate, so without the start, which takes long with members."""
    (start, first), (end, last) = progress[0], progress[-1]
    before, after = np.interp([start + 1, end + 1], list(cpu_at), list(cpu_at.values()))
    return float(after - before) / max(last - first, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "scenarios", nargs="*", default=["rate", "limited", "estimators", "crowd", "scale"]
    )
    parser.add_argument("--peer", type=Path, help="the path of karmada-scheduler")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Servers(Path(folder)) as servers:
        api = ApiServer(Path(folder))
        try:
            install_karmada(api)
            bench = Bench(api, servers, options.peer)
            for scenario in options.scenarios:
                getattr(bench, scenario)()
        finally:
            api.close()


if __name__ == "__main__":
    main()
