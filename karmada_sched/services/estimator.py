"""``serve estimator``."""

from __future__ import annotations

import logging
import socket
from collections.abc import Mapping

import attrs
from prometheus_client import Gauge

from karmada_sched.certificates import Certificates, TlsFiles
from karmada_sched.errors import ConfigError, counted
from karmada_sched.framework.config import Configuration
from karmada_sched.kube.member import check_stuck_kinds
from karmada_sched.live.members.opening import MemberSettings, OpenMembers
from karmada_sched.loading.registry import Registry
from karmada_sched.manifests.member_dump import collector_paused
from karmada_sched.member.interface import Member
from karmada_sched.member.table.stuck import Kind
from karmada_sched.rpc.metrics import EstimatorMetrics
from karmada_sched.rpc.server import EstimatorServer, ServerSettings
from karmada_sched.services.answering import MemberAnswerer
from karmada_sched.services.http import bind, join_address
from karmada_sched.services.member_setup import ServerMembers
from karmada_sched.services.process import Process
from karmada_sched.services.reloading import Close, Reloader
from karmada_sched.services.settings import ApiFlags, MemberFlags, PluginFlags, ProcessFlags

_log = logging.getLogger(__name__)
_LOOPBACK = "127.0.0.1"
_SECONDS_TO_FINISH = 3.0
_SECONDS_BETWEEN_FLUSHES = 1.0


@attrs.frozen
class EstimatorFlags:
    """Its flags."""

    process: ProcessFlags
    access: ApiFlags
    loading: PluginFlags
    members: MemberFlags
    cluster_name: str
    snapshot: tuple[str, ...]
    server_port: int
    grpc_auth_cert_file: str
    grpc_auth_key_file: str
    grpc_client_ca_file: str
    insecure_skip_grpc_client_verify: bool
    parallelism: int
    max_queue: int
    stuck_kinds: tuple[Kind, ...]

    @property
    def verifies_clients(self) -> bool:
        """Whether a caller needs a certificate."""
        return bool(self.grpc_client_ca_file) and not self.insecure_skip_grpc_client_verify

    def certificates(self) -> Certificates | None:
        """The server's TLS files; ``None`` only if no TLS flag names a file."""
        files = TlsFiles(
            self.grpc_auth_cert_file, self.grpc_auth_key_file, self.grpc_client_ca_file
        )
        if files.ca and not files.cert:
            raise ConfigError(
                "--grpc-client-ca-file needs --grpc-auth-cert-file and --grpc-auth-key-file"
            )
        if self.insecure_skip_grpc_client_verify:
            files = attrs.evolve(files, ca="")
        return Certificates(files, for_grpc=True) if files.cert else None


def run(flags: EstimatorFlags) -> None:
    """Serve until stopped."""
    common = flags.process
    _check(flags)
    if not flags.verifies_clients and not common.bind_address:
        common = attrs.evolve(common, bind_address=_LOOPBACK)
    host = common.bind_address or ("::" if socket.has_dualstack_ipv6() else "0.0.0.0")
    address = join_address(host, flags.server_port)
    settings = ServerSettings(address, flags.certificates(), flags.parallelism, flags.max_queue)
    bind(address).close()  # the port opens only after the listing, but must be free now
    reloader = Reloader(flags.loading)
    with Process("estimator", common) as process:
        _say_who_may_call(flags)
        reloader.start_plugins(process, templates=True)
        members = _open_members(flags, process, reloader)
        if process.stopping.is_set():
            return
        Gauge(
            "karmada_sched_estimator_staleness_seconds",
            "For how long changes in a member may have been missed.",
            registry=process.metrics,
        ).set_function(lambda: _longest_silence(members.opened))

        def answerer() -> MemberAnswerer:
            return MemberAnswerer(
                members.opened.current,
                process.watchdog,
                assume="SchedulingOvercommitProtection" in reloader.registry.gates,
                may_grow=flags.members.follows_all,
            )

        def switch(configuration: Configuration, registry: Registry) -> Close | None:
            close = members.reconfigure(registry, configuration)
            server.reconfigure(answerer(), registry)
            return close

        metrics = EstimatorMetrics(process.metrics)
        server = EstimatorServer(settings, answerer(), reloader.registry, metrics)
        server.start()
        process.at_exit(lambda: server.stop(_SECONDS_TO_FINISH))
        _log.info("serving %s on %s", _describe(members.opened.current()), address)
        reloader.follow(process, switch)
        # It stays ready when stale: callers need its -1, and would take a refused connection badly.
        with process.ready_when(lambda: True):
            while not process.stopping.wait(_SECONDS_BETWEEN_FLUSHES):
                metrics.flush()


def _check(flags: EstimatorFlags) -> None:
    if flags.snapshot and (flags.access.kubeconfig or flags.access.master):
        raise ConfigError("give --snapshot or --kubeconfig, not both")
    has_many = flags.members.follows_all or bool(flags.members.members)
    if bool(flags.cluster_name) == has_many or (flags.snapshot and has_many):
        raise ConfigError(
            "give --cluster-name for one member, or else --all-members or --member for several"
        )


def _say_who_may_call(flags: EstimatorFlags) -> None:
    if flags.verifies_clients:
        return
    if flags.process.bind_address:
        _log.info("callers need no certificate: anybody who reaches the port is answered")
    else:
        _log.warning(
            "listening on %s only, since callers need no certificate; to serve other hosts, "
            "require one with --grpc-client-ca-file, or give --bind-address",
            _LOOPBACK,
        )


def _open_members(flags: EstimatorFlags, process: Process, reloader: Reloader) -> ServerMembers:
    follows_one = flags.cluster_name and not flags.snapshot
    api = process.connect(flags.access) if follows_one or flags.members.follows_all else None

    def open_own(members: OpenMembers) -> None:
        if flags.snapshot:
            members.load(flags.cluster_name, flags.snapshot)
        elif api and follows_one:
            members.follow(flags.cluster_name, api)

    if api and follows_one:
        check_stuck_kinds(api, flags.stuck_kinds)
    reading = MemberSettings(kubeconfig=flags.access.kubeconfig, stuck_kinds=flags.stuck_kinds)
    members = ServerMembers(process, flags.members, reading, api, open_own)
    members.open(reloader.registry, reloader.configuration)
    if follows_one:  # there is nothing to serve until all of it has been read
        with collector_paused():
            own = members.opened.watched()[flags.cluster_name]
            own.watches.wait_until_synced(process.stopping.is_set)
    members.await_all()
    return members


def _longest_silence(members: OpenMembers) -> float:
    listed = (each for each in members.watched().values() if each.is_listed)
    return max((each.watches.silent_for() for each in listed), default=0.0)


def _describe(members: Mapping[str, Member]) -> str:
    nodes = sum(len(table.snapshot().nodes) for each in members.values() if (table := each.table))
    clusters = f"cluster {next(iter(members))}" if len(members) == 1 else f"{len(members)} clusters"
    return f"{clusters}, of {counted(nodes, 'node')},"
