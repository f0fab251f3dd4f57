"""Amounts of resources in words, and the order in which resources are shown."""

from collections.abc import Iterable

from karmada_sched.model.resources import CPU, MEMORY, PODS

_BINARY_UNITS = (("Pi", 2**50), ("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))


def describe_amount(resource: str, amount: int) -> str:
    """For example ``12``, ``0.25`` or ``1.5Ti``. An amount of cpu is given in millicores."""
    if resource == CPU:
        return _rounded(amount / 1000, 3 if amount < 1000 else 1)
    if resource in (MEMORY, "ephemeral-storage") or resource.startswith("hugepages-"):
        for unit, size in _BINARY_UNITS:
            if amount >= size:
                return _rounded(amount / size, 1) + unit
    return f"{amount:,}"


def by_importance(resources: Iterable[str]) -> list[str]:
    """Devices first, since they are the scarcest. The count of pods is left out."""
    return sorted(
        (name for name in resources if name != PODS),
        key=lambda name: ("/" not in name, name != CPU, name != MEMORY, name),
    )


def _rounded(number: float, digits: int) -> str:
    return f"{number:,.{digits}f}".rstrip("0").removesuffix(".")
