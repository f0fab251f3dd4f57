"""The servers' accounts on the control plane, and their rights there."""

from __future__ import annotations

import functools
from collections.abc import Iterable

import attrs

from karmada_sched.doctor.findings import Finding, Mend, State
from karmada_sched.doctor.mends import Kubectl, grant
from karmada_sched.doctor.rights import (
    NAMESPACE,
    ON_THE_CONTROL_PLANE,
    PROXY,
    describe_rights,
    under_lease,
)
from karmada_sched.errors import first_few
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.identity import Right, User, may, who_am_i
from karmada_sched.kube.listing import Collection
from karmada_sched.kube.resources import CLUSTERS, SERVICE_ACCOUNTS
from karmada_sched.live.status.address import ReportAddress
from karmada_sched.model.fields import Fields

_NAMES = {server: f"karmada-sched-{server}" for server in ON_THE_CONTROL_PLANE}


@attrs.frozen
class Account:
    """A server, and requests as its user."""

    server: str
    user: User
    api: Api

    @functools.cached_property
    def has_a_proxy(self) -> bool:
        """Whether it may use the proxy for any Cluster."""
        try:
            names = [each.name for each in Collection(self.api, CLUSTERS, ("metadata.name",))]
        except ApiError:
            return False
        return any(may(self.api, attrs.evolve(PROXY, name=name)) for name in names)


def own_account(api: Api, server: str) -> Account | None:
    """The caller, if it is one of the shipped accounts or is said to be that of `server`."""
    try:
        caller = who_am_i(api)
    except ApiError as error:
        if server or not error.is_not_found:  # Kubernetes tells only since 1.28
            raise
        return None
    shipped = {(NAMESPACE, name): each for each, name in _NAMES.items()}
    server = server or (shipped.get(caller.account, "") if caller.account else "")
    return Account(server, caller, api) if server else None


def find_accounts(api: Api, kubectl: Kubectl) -> tuple[list[Account], list[Finding]]:
    """The shipped accounts that the caller can act as, and why each of the others is left out."""
    accounts, findings = [], []
    for server, name in _NAMES.items():
        user = User.of_account(NAMESPACE, name)
        try:
            api.get(SERVICE_ACCOUNTS.path(NAMESPACE, name))
            may(acting := api.acting_as(user.name), PROXY)
            accounts.append(Account(server, user, acting))
        except ApiError as error:
            if error.is_not_found:
                message = f"there is no ServiceAccount {NAMESPACE}/{name}"
                findings.append(Finding(f"rights of {server}", State.UNUSED, message))
            else:
                message = f"use an administrator's kubeconfig, or the server's own: {error}"
                findings.append(Finding(f"rights of {server}", State.UNKNOWN, message))
    if not accounts and all(each.state is State.UNUSED for each in findings):
        mend = Mend(
            "If the servers use other accounts, check each one's kubeconfig with --server. "
            "Otherwise, in karmada-sched's source folder",
            f"{kubectl.direct()} apply -k contrib/deploy/scheduler/access",
        )
        findings = [Finding("accounts", State.FAULT, "no server has its ServiceAccount", mend)]
    return accounts, findings


def check_rights(account: Account, lease: ReportAddress, kubectl: Kubectl) -> Finding:
    """Each right that its server needs on the control plane."""
    check = f"rights of {account.server}"
    needed = [under_lease(each, lease) for each in ON_THE_CONTROL_PLANE[account.server]]
    try:
        refused = [each for each in needed if not may(account.api, each)]
        if PROXY in refused and account.has_a_proxy:
            refused.remove(PROXY)  # granted by name: each member's own check tells
        lacking = of_served_groups(account.api, refused)
    except ApiError as error:
        return Finding(check, State.UNKNOWN, str(error))
    if not lacking:
        return Finding(check, State.OK, f"{account.user.name} has all that it needs")
    mend = Mend("Grant what is lacking", grant(kubectl.direct(), account.user, lacking))
    return Finding(check, State.FAULT, f"it may not {describe_rights(lacking)}", mend)


def of_served_groups(api: Api, rights: Iterable[Right]) -> list[Right]:
    """Those that matter: none is needed in an API group that the server does not have."""
    if not (rights := list(rights)):
        return []
    served = {"", *(each.text("name") for each in Fields(api.get("/apis")).children("groups"))}
    return [each for each in rights if each.group in served]


def check_neighbours(api: Api) -> Finding:
    """Other accounts of our namespace have our groups, so members let the proxy act as them too."""
    check = "other accounts"
    try:
        stored = Collection(api, SERVICE_ACCOUNTS, ("metadata.name",), namespace=NAMESPACE)
        others = sorted({"default", *(each.name for each in stored)} - {*_NAMES.values()})
        users = {name: User.of_account(NAMESPACE, name).name for name in others}
        admitted = [name for name, user in users.items() if may(api.acting_as(user), PROXY)]
    except ApiError as error:
        return Finding(check, State.UNKNOWN, str(error))
    if admitted:
        message = (
            f"in {NAMESPACE}, {first_few(admitted)} may use the cluster proxy too; grant "
            f"{PROXY.resource} only to those who need it, and never to system:serviceaccounts"
        )
        return Finding(check, State.WARNING, message)
    return Finding(check, State.OK, f"no other of {NAMESPACE} may use the cluster proxy")
