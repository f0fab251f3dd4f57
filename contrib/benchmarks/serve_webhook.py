"""Times admission with 100 and with 10,000 bindings in the namespace, the controller running.

python -m contrib.benchmarks.serve_webhook
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from contrib.benchmarks.harness import percentile, report
from tests.e2e.apiserver import ApiServer
from tests.e2e.crds import install_karmada
from tests.e2e.plane import Plane
from tests.e2e.processes import eventually
from tests.e2e.quotas import Quotas
from tests.e2e.servers import Servers

WRITES = 200
TIME_OUT_MS = 3000


def measure(api: ApiServer, servers: Servers, existing: int) -> None:
    plane = Plane(api, servers)
    quotas = Quotas(plane, servers.folder)
    quotas.limit(cpu="1M")
    api.create_all(plane.draft(f"old-{n}", held={"a": 1}) for n in range(existing))
    webhook, controller = quotas.webhook(), plane.start("quota-controller")
    eventually(quotas.used, seconds=60)

    def admit(name: str, pause: float = 0) -> float:
        time.sleep(pause)
        old = plane.submit(name)
        placed = {"clusters": [{"name": "a", "replicas": 1}]}
        started = time.perf_counter()
        if not quotas.review(webhook, old | {"spec": old["spec"] | placed}, old)["allowed"]:
            raise RuntimeError("a write was refused")
        elapsed = time.perf_counter() - started
        api.patch(old, spec=placed)
        return elapsed * 1000

    one_by_one = [admit(f"single-{n}", pause=0.05) for n in range(WRITES)]
    with ThreadPoolExecutor(32) as pool:
        together = list(pool.map(admit, (f"crowd-{n}" for n in range(WRITES * 3))))
    for label, times in (("1 writer", one_by_one), ("32 writers", together)):
        name, note = (
            f"{existing:,} bindings, {label}: 99th percentile",
            f"median {percentile(times, 0.5):.1f}",
        )
        report(name, percentile(times, 0.99), "ms", TIME_OUT_MS, note)
    webhook.stop()
    controller.stop()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Servers(Path(folder) / "servers") as servers:
        servers.folder.mkdir()
        api = ApiServer(Path(folder))
        try:
            install_karmada(api)
            for existing in (100, 10_000):
                measure(api, servers, existing)
        finally:
            api.close()


if __name__ == "__main__":
    main()
