"""Times the ways to give `serve scheduler` its members' nodes, beside Karmada's if given.

python -m contrib.benchmarks.serve_members DUMP [--peer FOLDER] [SCENARIO]...

One API server holds DUMP and stands for every member, which each watch it for themselves. The
scenarios are karmada, protected, inside, one, each, summaries and large. FOLDER has Karmada's
`scheduler` and `scheduler-estimator`. The second listens on every interface, so --peer runs only
where loopback is the only one.
"""

import argparse
import contextlib
import json
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from contrib.benchmarks.harness import cpu_seconds, peak_mib, report
from contrib.benchmarks.serve_estimator import churn
from contrib.benchmarks.serve_scheduler import FAST, OURS, REPLICAS, Bench
from karmada_sched.kube.api import Api
from karmada_sched.kube.kubeconfig import Access
from karmada_sched.kube.limiter import Limiter
from karmada_sched.testing import deployment
from tests.e2e.playground import load_dump
from tests.support.apiserver import ApiServer
from tests.support.crds import install_karmada
from tests.support.processes import Process, eventually, free_port, is_listening
from tests.support.servers import Servers

MEMBERS, BINDINGS = 30, 600
LARGE_MEMBERS, CHANGES_PER_SECOND, SECONDS_OF_CHANGES = 100, 20, 20
SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "karmada-system"}}


class MemberBench(Bench):
    def __init__(
        self, api: ApiServer, member: ApiServer, servers: Servers, peer: Path | None
    ) -> None:
        super().__init__(api, servers, None)
        self.member, self.peer = member, peer
        self.names = [f"member{n}" for n in range(MEMBERS)]
        self.clusters(MEMBERS)
        namespace = self.plane.namespace
        api.create_all(
            deployment(
                f"app-{n}",
                replicas=REPLICAS,
                cpu=f"{100 + n}m",
                memory="256Mi",
                namespace=namespace,
            )
            for n in range(BINDINGS)
        )
        # The scheduler finds the member's context in its own kubeconfig.
        config, theirs = (json.loads(each.kubeconfig.read_text()) for each in (api, member))
        config["clusters"].append(theirs["clusters"][0] | {"name": "member"})
        config["users"].append(theirs["users"][0] | {"name": "member"})
        context = {"cluster": "member", "user": "member"}
        config["contexts"].append({"name": "member", "context": context})
        api.kubeconfig.write_text(json.dumps(config))

    def contexts(self, count: int = MEMBERS) -> list[str]:
        return [f"--member=member{n}=context:member" for n in range(count)]

    @contextlib.contextmanager
    def estimators_at(self, running: dict[str, tuple[Process, int]]) -> Iterator[None]:
        self.api.delete_all(SERVICE)
        processes = {process for process, _ in running.values()}
        try:
            for name, (process, port) in running.items():
                process.wait_until(lambda port=port: is_listening(port), seconds=600)
                self.plane.publish(name, port)
            yield
            report(
                "  the estimators' memory",
                sum(peak_mib(each.popen.pid) for each in processes),
                "MiB",
            )
        finally:
            for each in processes:
                each.stop()

    def protected(self) -> None:
        gate = "--feature-gates=SchedulingOvercommitProtection=true"
        self.karmada("Karmada, with its protection", gate)

    def karmada(self, label: str = "Karmada, without its protection", *gates: str) -> None:
        if not self.peer:
            return
        running = {}
        for name in self.names:
            command = [self.peer / "scheduler-estimator", f"--cluster-name={name}", *gates]
            flags = [
                f"--kubeconfig={self.member.kubeconfig}",
                f"--server-port={(port := free_port())}",
            ]
            quiet = ["--metrics-bind-address=0", "--health-probe-bind-address=0"]
            running[name] = Process([*command, *flags, *quiet], self.servers.folder / name), port
        with self.estimators_at(running):
            scheduler = (self.peer / "scheduler", *FAST, "--enable-scheduler-estimator")
            self.burst(label, (*scheduler, *gates), BINDINGS)

    def inside(self) -> None:
        self.burst("members in the scheduler", (*OURS, *FAST, *self.contexts()), BINDINGS)

    def one(self) -> None:
        server = self.servers("estimator", f"--kubeconfig={self.api.kubeconfig}", *self.contexts())
        with self.estimators_at(dict.fromkeys(self.names, (server, server.port))):
            self.burst(
                "one estimator for all", (*OURS, *FAST, "--enable-scheduler-estimator"), BINDINGS
            )

    def each(self) -> None:
        access, running = f"--kubeconfig={self.member.kubeconfig}", {}
        for name in self.names:
            server = self.servers("estimator", f"--cluster-name={name}", access, wait=False)
            running[name] = server, server.port
        with self.estimators_at(running):
            self.burst(
                "an estimator for each", (*OURS, *FAST, "--enable-scheduler-estimator"), BINDINGS
            )

    def summaries(self) -> None:
        self.burst("summaries alone", (*OURS, *FAST), BINDINGS)

    def large(self) -> None:
        """Give it a dump of 500 nodes."""
        started = time.perf_counter()
        access = f"--kubeconfig={self.api.kubeconfig}"
        server = self.servers("estimator", access, *self.contexts(LARGE_MEMBERS), wait=False)
        eventually(
            lambda: time.sleep(1) or server.metric("karmada_sched_member_state", state="synced"),
            LARGE_MEMBERS,
            3000,
        )
        pid = server.popen.pid
        note = f"{cpu_seconds(pid):.0f} s of our CPU"
        report(
            f"{LARGE_MEMBERS} members: start to ready",
            time.perf_counter() - started,
            "s",
            note=note,
        )
        server.ready()
        api = Api(Access(str(self.member.kubeconfig)), Limiter(CHANGES_PER_SECOND, 1))
        before, end = cpu_seconds(pid), time.monotonic() + SECONDS_OF_CHANGES
        changes = churn(api, lambda: time.monotonic() > end) * LARGE_MEMBERS
        report("  pod changes for one second of CPU", changes / (cpu_seconds(pid) - before), "")
        report("  peak memory", peak_mib(pid), "MiB")
        server.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dump", type=Path)
    parser.add_argument(
        "scenarios",
        nargs="*",
        default=["karmada", "protected", "inside", "one", "each", "summaries"],
    )
    parser.add_argument("--peer", type=Path, help="the folder of Karmada's programs")
    options = parser.parse_intermixed_args()
    if options.peer and [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("--peer needs a network namespace that has only loopback")
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        api, member = (
            stack.enter_context(contextlib.closing(ApiServer(folder / each)))
            for each in ("plane", "member")
        )
        install_karmada(api)
        load_dump(member, options.dump)
        bench = MemberBench(api, member, stack.enter_context(Servers(folder)), options.peer)
        for scenario in options.scenarios:
            getattr(bench, scenario)()


if __name__ == "__main__":
    main()
