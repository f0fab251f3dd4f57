"""What every server does around its work: logs, signals, probes and metrics."""

from __future__ import annotations

import contextlib
import logging
import platform
import signal
import threading
from collections.abc import Callable, Iterator

import prometheus_client as prometheus
from aiohttp import web

from karmada_sched import __version__
from karmada_sched.framework.registry import Registry
from karmada_sched.kube.api import Api
from karmada_sched.kube.leases import Election, LeaseSettings, Term
from karmada_sched.model.projection import FieldNeeds
from karmada_sched.services.http import HttpServer, bind
from karmada_sched.services.settings import ProcessFlags

_log = logging.getLogger(__name__)


class Process:
    """A server's life, from entry until SIGTERM or SIGINT."""

    def __init__(self, name: str, flags: ProcessFlags) -> None:
        self._name, self._flags = name, flags
        self._exits = contextlib.ExitStack()
        self.stopping = threading.Event()
        self.is_ready: Callable[[], bool] = lambda: False
        self.metrics = prometheus.CollectorRegistry()
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        prometheus.ProcessCollector(registry=self.metrics)
        build = {
            "git_version": f"karmada-sched-{__version__}",
            "platform": f"{platform.system().lower()}/{platform.machine()}",
        }
        prometheus.Gauge(
            "karmada_build_info", "The version, in its labels.", build, registry=self.metrics
        ).labels(**build).set(1)

    def __enter__(self) -> Process:
        for number in (signal.SIGTERM, signal.SIGINT):
            # From a thread, because the handler may interrupt a holder of the event's lock.
            signal.signal(number, lambda *_: threading.Thread(target=self.stopping.set).start())
        flags, routes = self._flags, dict[str, list[web.RouteDef]]()
        routes[flags.metrics_bind_address] = [web.get("/metrics", self._metrics)]
        routes.setdefault(flags.health_probe_bind_address, []).extend(
            [web.get("/healthz", self._alive), web.get("/readyz", self._ready)]
        )
        with contextlib.ExitStack() as exits:
            http = exits.enter_context(HttpServer())
            for address in routes.keys() - {"0", ""}:
                http.serve(bind(address, flags.bind_address), routes[address])
            self._exits = exits.pop_all()
        _log.info("karmada-sched %s %s is starting", __version__, self._name)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._exits.close()
        if not failure:
            _log.info("stopped")

    def start_plugins(self, registry: Registry) -> FieldNeeds:
        """Start them, and close them at exit. No server is given pod templates."""
        needs = registry.start(templates=False)
        self._exits.callback(registry.close)
        return needs

    def lead(self, api: Api, lease: LeaseSettings | None, work: Callable[[Term], None]) -> None:
        """Run `work` whenever we are in charge. A replica that stands by counts as ready."""
        if lease is None:
            work(Term(self.stopping))
            return
        election = Election(api, lease)
        leading = prometheus.Gauge(
            "leader_election_master_status", "1 while leading.", ("name",), registry=self.metrics
        ).labels(lease.name)

        def term_in_charge(term: Term) -> None:
            with leading.track_inprogress(), self.ready_when(lambda: False):
                work(term)

        with self.ready_when(lambda: election.reachable):
            election.run(term_in_charge, self.stopping)

    @contextlib.contextmanager
    def ready_when(self, is_ready: Callable[[], bool]) -> Iterator[None]:
        """Have ``/readyz`` ask `is_ready` for a while."""
        outer, self.is_ready = self.is_ready, is_ready
        try:
            yield
        finally:
            self.is_ready = outer

    async def _alive(self, _: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def _ready(self, _: web.Request) -> web.Response:
        if self.is_ready() and not self.stopping.is_set():
            return web.Response(text="ok")
        return web.Response(text="not synced", status=503)

    async def _metrics(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=prometheus.generate_latest(self.metrics), headers=headers)
