import os

import pytest

from tests.e2e.apiserver import ApiServer
from tests.e2e.processes import find_binary


@pytest.fixture(scope="session")
def require_binaries():
    """Skips without the programs named, but fails in CI."""

    def require(*names):
        if missing := [name for name in names if not find_binary(name)]:
            reason = f"{' and '.join(missing)} not found on PATH or in KUBEBUILDER_ASSETS"
            (pytest.fail if os.environ.get("REQUIRE_E2E") else pytest.skip)(reason)

    return require


@pytest.fixture(scope="session")
def start_api_server(require_binaries, tmp_path_factory):
    """Starts one more etcd and kube-apiserver. The caller closes it."""
    require_binaries("etcd", "kube-apiserver")
    return lambda *flags: ApiServer(tmp_path_factory.mktemp("apiserver"), *flags)
