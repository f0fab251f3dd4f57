"""Our estimator server in this process, on loopback."""

import contextlib
import threading

from prometheus_client import CollectorRegistry

from karmada_sched.framework.gates import Gates
from karmada_sched.framework.watchdog import Watchdog
from karmada_sched.library.sources import read_configuration
from karmada_sched.live.members.opening import MemberSettings, OpenMembers
from karmada_sched.loading.registry import Registry
from karmada_sched.manifests.reader import Reader
from karmada_sched.rpc.metrics import EstimatorMetrics
from karmada_sched.rpc.server import EstimatorServer, ServerSettings
from karmada_sched.services.answering import MemberAnswerer
from tests.support.processes import free_port


@contextlib.contextmanager
def serving(members, plugins=(), config=None):
    """Gives its address. `members` has each one's objects, by name."""
    registry, address = (
        Registry(read_configuration(config), plugins, gates=Gates()),
        f"127.0.0.1:{free_port()}",
    )
    registry.start()
    opened = OpenMembers(registry, Reader(len), MemberSettings())
    for name, source in members.items():
        opened.open(name, source)
    answerer = MemberAnswerer(opened.current, Watchdog(30, threading.Event()))
    server = EstimatorServer(
        ServerSettings(address), answerer, registry, EstimatorMetrics(CollectorRegistry())
    )
    server.start()
    try:
        yield address
    finally:
        server.stop(0)
