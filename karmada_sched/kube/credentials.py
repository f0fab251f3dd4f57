"""Finding the API server and our credentials, which the `kubernetes` client does for us."""

from __future__ import annotations

import os
import socket
from pathlib import Path
from typing import Any

import attrs
import urllib3

from karmada_sched.errors import ConfigError, describe

_POOL_SIZE = 64
_KEEPALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}


@attrs.frozen
class Access:
    """How to reach an API server.

    With no kubeconfig and no master: the pod's own account, or else kubectl's default files.
    """

    kubeconfig: str = ""
    master: str = ""
    context: str = ""


def default_kubeconfig() -> str:
    """The files that kubectl would read."""
    return os.environ.get("KUBECONFIG") or "~/.kube/config"


class Transport:
    """Connections under one reading of the credentials."""

    def __init__(self, access: Access) -> None:
        from kubernetes.client.rest import RESTClientObject  # takes half a second

        self._configuration = configuration = _load(access)
        configuration.connection_pool_maxsize = _POOL_SIZE
        self.host: str = configuration.host.rstrip("/")
        self.pool: urllib3.PoolManager = RESTClientObject(configuration).pool_manager
        self.pool.connection_pool_kw["socket_options"] = [
            (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
            (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
            *(
                (socket.IPPROTO_TCP, getattr(socket, name), value)
                for name, value in _KEEPALIVE.items()
                if hasattr(socket, name)
            ),
        ]

    def authorization(self) -> dict[str, str]:
        """The header for this request. Asking each time lets the client refresh the token."""
        settings = self._configuration.auth_settings().values()
        return {each["key"]: each["value"].strip() for each in settings if each["value"]}


def _load(access: Access) -> Any:
    from kubernetes import client, config

    configuration = client.Configuration()
    in_cluster = "KUBERNETES_SERVICE_HOST" in os.environ and access == Access()
    path = access.kubeconfig or default_kubeconfig()
    try:
        if in_cluster:
            config.load_incluster_config(configuration)
        elif access.kubeconfig or not access.master:
            if not any(Path(each).expanduser().is_file() for each in path.split(os.pathsep)):
                raise ConfigError("no such file")
            config.load_kube_config(path, access.context or None, configuration, False)
    except Exception as error:  # the client lets YAML's, the system's and its own errors through
        source = "the pod's service account" if in_cluster else f"kubeconfig {path}"
        raise ConfigError(f"{source}: {describe(error)}") from None
    if access.master:
        configuration.host = access.master if "://" in access.master else f"https://{access.master}"
    return configuration
