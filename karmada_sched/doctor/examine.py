"""Runs every check."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product

from karmada_sched.doctor.accounts import (
    Account,
    check_neighbours,
    check_rights,
    find_accounts,
    of_served_groups,
    own_account,
)
from karmada_sched.doctor.crds import check_crds
from karmada_sched.doctor.findings import Finding, State
from karmada_sched.doctor.gates import check_gates
from karmada_sched.doctor.members import CLUSTER_PATHS, check_member, check_reads
from karmada_sched.doctor.mends import Kubectl
from karmada_sched.doctor.rights import ON_THE_CONTROL_PLANE, PROXY
from karmada_sched.errors import InputError
from karmada_sched.kube import resources
from karmada_sched.kube.api import Api, ApiError
from karmada_sched.kube.kubeconfig import Access
from karmada_sched.kube.listing import Collection
from karmada_sched.live.status.address import ReportAddress
from karmada_sched.manifests.reader import Progress

_CHECKS_AT_ONCE = 16
_BAD_REQUEST = 400


def examine(
    kubeconfig: str, server: str, selector: str, lease: ReportAddress, on_progress: Progress
) -> list[Finding]:
    """Check the installation on a control plane.

    :param server: Whose kubeconfig it is, if its account is not a shipped one.
    :param selector: Which Clusters the servers follow.
    :param lease: The scheduler's. The other servers have theirs in the same namespace.
    :raises InputError: If the control plane cannot be reached, or does not know the caller.
    """
    api = Api(Access(kubeconfig))
    kubectl = Kubectl(api, kubeconfig)
    try:
        own = own_account(api, server)
        if own and own.server == "estimator" and not of_served_groups(api, [PROXY]):
            # The estimator of one member knows no control plane: this is that member.
            check = "rights of estimator in its member"
            return [check_reads(check, api, own.user, lambda: kubectl.direct("member"))]
    except ApiError as error:
        raise InputError(f"{kubeconfig}: {error}") from None
    if own:
        message = "checking them takes an administrator's kubeconfig"
        accounts, rest = [own], [Finding("other accounts", State.UNKNOWN, message)]
    else:
        accounts, rest = find_accounts(api, kubectl)
        rest.append(check_neighbours(api))
    has_quota = any(each.server in ("webhook", "quota-controller") for each in accounts)
    followers = [each for each in accounts if PROXY in ON_THE_CONTROL_PLANE[each.server]]
    return [
        *check_crds(api, kubectl),
        *check_gates(api, has_quota=has_quota),
        *(check_rights(each, lease, kubectl) for each in accounts),
        *rest,
        *_check_members(api, followers, selector, kubectl, on_progress),
    ]


def _check_members(
    api: Api, accounts: Sequence[Account], selector: str, kubectl: Kubectl, on_progress: Progress
) -> Iterator[Finding]:
    if not accounts:
        yield Finding("members", State.UNKNOWN, "no account that reads them could be checked")
        return
    try:
        clusters = list(Collection(api, resources.CLUSTERS, CLUSTER_PATHS, label_selector=selector))
    except ApiError as error:
        if error.code == _BAD_REQUEST:
            raise InputError(f"the member selector is refused: {error}") from None
        yield Finding("members", State.UNKNOWN, f"the Clusters cannot be listed: {error}")
        return
    if not clusters:
        yield Finding("members", State.UNKNOWN, "there is no Cluster to check")
    pairs = list(product(clusters, accounts))
    with ThreadPoolExecutor(_CHECKS_AT_ONCE) as pool:
        findings = pool.map(lambda pair: check_member(pair[0], pair[1], kubectl), pairs)
        for done, finding in enumerate(findings, 1):
            on_progress("members", done, len(pairs))
            yield finding
