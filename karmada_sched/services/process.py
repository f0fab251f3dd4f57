"""What every server does around its work: logs, signals, probes and metrics."""

from __future__ import annotations

import contextlib
import faulthandler
import logging
import os
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator

import prometheus_client as prometheus
from aiohttp import web

from karmada_sched.framework.watchdog import Watchdog
from karmada_sched.kube.api import Api
from karmada_sched.kube.kubeconfig import Access
from karmada_sched.kube.leases import Election, LeaseSettings, Term
from karmada_sched.kube.limiter import Limiter
from karmada_sched.services.build import build_labels
from karmada_sched.services.http import HttpServer, bind
from karmada_sched.services.settings import ApiFlags, ProcessFlags
from karmada_sched.version import __version__

_log = logging.getLogger(__name__)
_SECONDS_TO_STOP = 20.0  # Kubernetes waits 30 by default
_SECONDS_FROZEN = 60.0
_WHOLE_BOUND = re.compile(rb'(\ble="\d+)\.0"')  # Go writes le="1", and labels compare as text


class Process:
    """A server's life, from entry until SIGTERM or SIGINT."""

    def __init__(self, name: str, flags: ProcessFlags, plugin_timeout: float = 3.0) -> None:
        self._name, self._flags = name, flags
        self._exits = contextlib.ExitStack()
        self.stopping = threading.Event()
        self.watchdog = Watchdog(plugin_timeout, self.stopping)
        self.is_ready: Callable[[], bool] = lambda: False
        self.refusal: Callable[[], str] = lambda: ""
        """Gives the lack of access that keeps the server from being ready, leading or not."""
        self._was_refused = False
        self.metrics = prometheus.CollectorRegistry()
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        prometheus.ProcessCollector(registry=self.metrics)
        self._requests = prometheus.Counter(
            "rest_client_requests_total",
            "Requests to API servers.",
            ("code", "method", "host"),
            registry=self.metrics,
        )
        build = build_labels()
        prometheus.Gauge(
            "karmada_build_info", "The version, in its labels.", build, registry=self.metrics
        ).labels(**build).set(1)

    def __enter__(self) -> Process:
        for number in (signal.SIGTERM, signal.SIGINT):
            # From a thread, because the handler may interrupt a holder of the event's lock.
            signal.signal(
                number, lambda *_: threading.Thread(target=self._stop, daemon=True).start()
            )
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
        threading.Thread(target=_end_if_frozen, name="pulse", daemon=True).start()
        _log.info("karmada-sched %s %s is starting", __version__, self._name)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._exits.close()
        if not failure:
            _log.info("stopped")

    def connect(self, flags: ApiFlags) -> Api:
        """The API server that the flags name."""
        limiter = Limiter(flags.kube_api_qps, flags.kube_api_burst)
        return Api(Access(flags.kubeconfig, flags.master), limiter, self._count_request)

    def new_dropped_events_counter(self) -> Callable[[], None]:
        """What to call for each event that is not recorded. A server can have only one."""
        return prometheus.Counter(
            "karmada_sched_events_dropped_total", "Events not recorded.", registry=self.metrics
        ).inc

    def at_exit(self, close: Callable[[], object]) -> None:
        """Have `close` called when the server stops, before all that was given earlier."""
        self._exits.callback(close)

    def lead(self, api: Api, lease: LeaseSettings | None, work: Callable[[Term], None]) -> None:
        """Run `work` whenever we are in charge. A replica that stands by counts as ready."""
        if lease is None:
            work(Term(self.stopping))
            return
        election = Election(api, lease, self.watchdog.problem)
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

    def check_access(self) -> str:
        """Ask `refusal`, and log when one begins or ends."""
        refusal = self.refusal()
        if refusal and not self._was_refused:
            _log.error("not ready: %s", refusal)
        elif self._was_refused and not refusal:
            _log.info("access is no longer refused")
        self._was_refused = bool(refusal)
        return refusal

    def _count_request(self, code: str, method: str, host: str) -> None:
        self._requests.labels(code, method, host).inc()

    def _stop(self) -> None:
        """Have the server stop, and end it by force if a plugin's hook or thread will not."""
        self.stopping.set()
        time.sleep(_SECONDS_TO_STOP)
        _log.error("still running %g s after the signal to stop; ending now", _SECONDS_TO_STOP)
        faulthandler.dump_traceback()
        os._exit(1)

    async def _alive(self, _: web.Request) -> web.Response:
        if problem := self.watchdog.problem():
            return web.Response(text=problem, status=500)
        return web.Response(text="ok")

    async def _ready(self, _: web.Request) -> web.Response:
        if refusal := self.check_access():
            return web.Response(text=refusal, status=503)
        if self.is_ready() and not self.stopping.is_set():
            return web.Response(text="ok")
        return web.Response(text="not synced", status=503)

    async def _metrics(self, _: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        text = _WHOLE_BOUND.sub(rb'\1"', prometheus.generate_latest(self.metrics))
        return web.Response(body=text, headers=headers)


def _end_if_frozen() -> None:
    """End the process, with all its stacks logged, if no Python thread can run any more.

    A plugin's native code can keep the interpreter's lock. Then no signal is handled either, but
    faulthandler's timer needs no lock.
    """
    while True:
        faulthandler.dump_traceback_later(_SECONDS_FROZEN, exit=True)
        time.sleep(_SECONDS_FROZEN / 10)
