"""FairShare's tenants, as the configuration gives them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

import attrs

from karmada_sched import Quantity
from karmada_sched_plugins.counts import amount

_Amounts = Mapping[str, Quantity]


def _not_negative(_: object, attribute: attrs.Attribute[_Amounts], amounts: _Amounts) -> None:
    if any(each < Quantity() for each in amounts.values()):
        raise ValueError(f"'{attribute.name}' must not be negative")


@attrs.frozen(eq=False)
class Tenant:
    """A team."""

    name: str
    namespaces: tuple[str, ...] = attrs.field(validator=attrs.validators.min_len(1))
    """Names, or patterns such as ``ads-*``."""
    weight: float = attrs.field(
        default=1, validator=[attrs.validators.gt(0), attrs.validators.lt(10**9)]
    )
    nominal: dict[str, Quantity] = attrs.field(factory=dict, validator=_not_negative)
    """What it is entitled to. Only usage beyond that counts towards its share."""
    borrowing_limit: dict[str, Quantity] = attrs.field(factory=dict, validator=_not_negative)
    """The most that it may use beyond `nominal`."""

    def borrowed(self, use: Mapping[str, int], resource: str) -> int:
        """How far that use is beyond its nominal; negative if it is within."""
        return use.get(resource, 0) - amount(resource, self.nominal.get(resource, Quantity()))

    def is_borrowing(self, use: Mapping[str, int], resources: Iterable[str]) -> bool:
        """Whether it uses more of one of these than it is entitled to."""
        return any(self.borrowed(use, name) > 0 for name in resources)


def are_distinct(_: object, __: object, tenants: Sequence[Tenant]) -> None:
    """Validates a list of tenants."""
    names = Counter(each.name for each in tenants)
    namespaces = Counter(name for each in tenants for name in each.namespaces)
    for what, counts in (("tenant", names), ("namespace", namespaces)):
        if twice := [name for name, count in counts.items() if count > 1]:
            raise ValueError(f"the {what} {twice[0]!r} is listed twice")


def find_tenant(tenants: Sequence[Tenant], namespace: str) -> Tenant:
    """The one that names it, or else the first whose pattern matches, or else one of its own."""
    for tenant in tenants:
        if namespace in tenant.namespaces:
            return tenant
    for tenant in tenants:
        if any(fnmatchcase(namespace, each) for each in tenant.namespaces):
            return tenant
    is_taken = any(each.name == namespace for each in tenants)
    return Tenant(f"namespace {namespace}" if is_taken else namespace, (namespace,))
