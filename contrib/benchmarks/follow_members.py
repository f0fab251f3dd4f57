"""What it costs to list and follow members, with pods of real size, beside an earlier release.

python -m contrib.benchmarks.follow_members [--release CHECKOUT] [--nodes N] [--members N]
                                            [list] [follow]

One real API server stands for every member, which each list and watch it for themselves. The
program is `serve estimator`, and its start-up is left out of all figures.
"""

import argparse
import contextlib
import gzip
import itertools
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from contrib.benchmarks.harness import cpu_seconds, process_status, report
from contrib.benchmarks.real_pods import NAMESPACES, Object, as_stored, real_nodes, real_pods
from tests.support.apiserver import ApiServer, path_of
from tests.support.cluster_proxy import ClusterProxy
from tests.support.servers import Server, Servers

PODS_ON_A_NODE, LISTED_MEMBERS = 30, 8
CHANGES_PER_SECOND = 20
SECONDS = 40  # in which each watch is renewed once
FOLLOWED_NODES = 4
CHUNK = 2048  # as Go's servers write a compressed answer
Programs = dict[str, dict[str, str]]
"""The environment of each program that is measured."""


class LargeMember(ClusterProxy):
    """A real API server, but for its lists of nodes and pods, which are made beforehand.

    Making them would take it ten times as long as reading them takes us.
    """

    def __init__(self, api: ApiServer, nodes: int) -> None:
        super().__init__(api, {})
        pods = itertools.islice(real_pods(nodes), nodes * PODS_ON_A_NODE)
        self.lists = {
            "/api/v1/nodes": self.list_of(real_nodes(nodes)),
            "/api/v1/pods": self.list_of(map(as_stored, pods)),
        }

        class Handler(self.RequestHandlerClass):
            def do_GET(self) -> None:  # noqa: N802 (the base class's name)
                body = self.server.lists.get(self.path.partition("?")[0])
                if body is None or "watch=true" in self.path:
                    return self.pass_on()
                self.send_response(200)
                self.send_header("Content-Encoding", "gzip")
                self.send_header("Transfer-Encoding", "chunked")
                self.end_headers()
                for start in range(0, len(body), CHUNK):
                    chunk = body[start : start + CHUNK]
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
                return self.wfile.write(b"0\r\n\r\n")

        self.RequestHandlerClass = Handler

    def list_of(self, objects: Iterable[Object]) -> bytes:
        items = [{key: each[key] for key in ("metadata", "spec", "status")} for each in objects]
        items.sort(key=lambda each: (each["metadata"].get("namespace"), each["metadata"]["name"]))
        empty = self.plane.call("GET", "/api/v1/pods")
        return gzip.compress(msgspec.json.encode(empty | {"items": items}), 1)


def start(
    servers: Servers, kubeconfig: Path, programs: Programs, members: int
) -> dict[str, Server]:
    """All at once, so that each finds the machine as busy."""
    flags = [f"--kubeconfig={kubeconfig}", *(f"--member=m{n}=context:test" for n in range(members))]
    running = {
        name: servers("estimator", *flags, env=env, wait=False) for name, env in programs.items()
    }
    for server in running.values():
        server.wait_until(lambda server=server: time.sleep(2) or is_synced(server, members), 3000)
    return running


def is_synced(server: Server, members: int) -> bool:
    return server.metric("karmada_sched_member_state", state="synced") == members


def compare(name: str, figures: dict[str, float], unit: str, target: float | None) -> None:
    for program, value in figures.items():
        report(f"{name}: {program}", value, unit)
    if "release" in figures:
        report(f"{name}: over the release", figures["ours"] / figures["release"], "x", target)


def listing(servers: Servers, kubeconfig: Path, programs: Programs, pods: int) -> None:
    """A pod's figures include its share of the nodes, and of the member's other watches.

    They are the cost of more members, since the first few also pay for each thread's own heap.
    """

    def costs(members: int) -> dict[str, tuple[float, int]]:
        found = {}
        for name, server in start(servers, kubeconfig, programs, members).items():
            pid = server.ready().popen.pid
            found[name] = cpu_seconds(pid), process_status(pid, "VmRSS") * 1024
            server.stop()
        return found

    few, many, more_pods = costs(LISTED_MEMBERS), costs(2 * LISTED_MEMBERS), LISTED_MEMBERS * pods
    times = {name: (many[name][0] - few[name][0]) / more_pods * 1e6 for name in programs}
    sizes = {name: (many[name][1] - few[name][1]) / more_pods for name in programs}
    compare("listing a pod", times, "µs", 0.5)
    compare("memory for a pod", sizes, "B", 0.667)


def churn(api: ApiServer, nodes: int) -> Iterator[object]:
    """Each step is one change: a pod comes, is bound, starts, turns unready and ready; one goes."""
    alive = []
    for pod in real_pods(nodes, seed=os.getpid(), daemons=0):
        target = {"name": pod["spec"].pop("nodeName")}
        yield (stored := api.create(pod | {"status": {}}))
        binding = {"metadata": {"name": stored["metadata"]["name"]}, "target": target}
        yield api.call("POST", f"{path_of(stored)}/binding", binding)
        yield api.set_status(stored, pod["status"])
        for state in ("False", "True"):
            conditions = [each | {"status": state} for each in pod["status"]["conditions"]]
            yield api.set_status(stored, {"conditions": conditions})
        alive.append(stored)
        if len(alive) > CHANGES_PER_SECOND:
            yield api.delete(alive.pop(0))
            yield None  # it is marked as deleted before it goes


def following(servers: Servers, api: ApiServer, programs: Programs, members: int) -> None:
    """All programs see the same changes at the same time. Their cost without any is left out."""
    followers = start(servers, api.kubeconfig, programs, members)
    running = {name: server.ready().popen.pid for name, server in followers.items()}

    def used() -> dict[str, float]:
        time.sleep(1)
        return {name: cpu_seconds(pid) for name, pid in running.items()}

    before = used()
    time.sleep(SECONDS - 1)
    quiet, started, changes = used(), time.monotonic(), CHANGES_PER_SECOND * SECONDS
    for number, _ in enumerate(itertools.islice(churn(api, FOLLOWED_NODES), changes)):
        time.sleep(max(started + number / CHANGES_PER_SECOND - time.monotonic(), 0))
    threads = {name: process_status(pid, "Threads") for name, pid in running.items()}
    after, seconds = used(), time.monotonic() - started
    idle = {name: (quiet[name] - before[name]) / SECONDS for name in running}
    more = {name: after[name] - quiet[name] - idle[name] * seconds for name in running}
    each = {name: cpu / (changes * members) * 1e6 for name, cpu in more.items()}
    print(f"{members} members, each with {changes / seconds:.0f} changes a second")
    compare("following a change", each, "µs", 0.25)
    compare("CPU without changes", {name: share * 100 for name, share in idle.items()}, "%", None)
    compare("threads", threads, "", None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=["list", "follow"])
    parser.add_argument("--release", type=Path, help="a checkout to compare with")
    parser.add_argument("--nodes", type=int, default=500, help="in a member that is listed")
    parser.add_argument("--members", type=int, default=100, help="that are followed")
    options = parser.parse_args()
    programs: Programs = {"ours": {}}
    if release := options.release:
        path = os.pathsep.join(map(str, (release.resolve(), release.resolve() / "plugins")))
        programs["release"] = {"PYTHONPATH": path, "PYTHONSAFEPATH": "1"}
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        api = stack.enter_context(contextlib.closing(ApiServer(Path(name))))
        servers = stack.enter_context(Servers(Path(name)))
        if "list" in options.scenarios:
            with LargeMember(api, options.nodes) as member:
                kubeconfig = api.write_kubeconfig("large", url=member.url)
                listing(servers, kubeconfig, programs, options.nodes * PODS_ON_A_NODE)
        if "follow" in options.scenarios:
            for namespace in NAMESPACES:
                api.new_namespace(namespace)
            api.create_all(real_nodes(FOLLOWED_NODES))
            pods = itertools.islice(real_pods(FOLLOWED_NODES), FOLLOWED_NODES * PODS_ON_A_NODE)
            api.create_all(pods)
            following(servers, api, programs, options.members)


if __name__ == "__main__":
    main()
