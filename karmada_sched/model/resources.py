"""Resource names, and arithmetic on lists of quantities."""

from collections.abc import Mapping

from karmada_sched.model.quantity import Quantity

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"

ResourceList = Mapping[str, Quantity]
_MILLI, _UNIT = Quantity.parse("1m"), Quantity.of(1)
_BINARY_UNITS = (("Pi", 2**50), ("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))


def amount(resource: str, quantity: Quantity) -> int:
    """A quantity as Kubernetes counts it on a node: cpu in millicores, the rest in units."""
    return quantity.millis if resource == CPU else quantity.units


def amounts(resources: ResourceList) -> dict[str, int]:
    """The positive entries of `resources`, as nodes count them."""
    return {name: amount(name, value) for name, value in resources.items() if value.nanos > 0}


def positive(resources: ResourceList) -> ResourceList:
    """The entries above zero."""
    return {name: value for name, value in resources.items() if value.nanos > 0}


def add_resources(first: ResourceList, second: ResourceList, times: int = 1) -> dict[str, Quantity]:
    """`first` plus `times` copies of `second`."""
    total = dict(first)
    for name, value in second.items():
        scaled = value if times == 1 else value * times
        total[name] = total[name] + scaled if name in total else scaled
    return total


def max_resources(first: ResourceList, second: ResourceList) -> dict[str, Quantity]:
    """The larger of the two for each resource."""
    largest = dict(first)
    for name, value in second.items():
        if name not in largest or value.nanos > largest[name].nanos:
            largest[name] = value
    return largest


def format_resources(resources: ResourceList) -> dict[str, str]:
    """The form that manifests use."""
    return {name: str(value) for name, value in sorted(resources.items())}


def of_amounts(amounts: Mapping[str, int]) -> dict[str, Quantity]:
    """The reverse of `amounts`."""
    return {name: (_MILLI if name == CPU else _UNIT) * n for name, n in amounts.items()}


def bulk(resources: Mapping[str, int]) -> tuple[int, int, int]:
    """Orders sizes by their devices, then their cpu, and then their memory."""
    devices = sum(value for name, value in resources.items() if "/" in name)
    return devices, resources.get(CPU, 0), resources.get(MEMORY, 0)


def amount_in_words(resource: str, amount: int, *, exact: bool = False) -> str:
    """For example ``0.25`` or ``1.5Ti``. An amount of cpu is given in millicores.

    :param exact: Rather use a smaller unit than round, down to ``Mi``.
    """
    if resource == CPU:
        return f"{amount / 1000:,.3f}".rstrip("0").rstrip(".")
    if resource in (MEMORY, "ephemeral-storage") or resource.startswith("hugepages-"):
        for unit, size in _BINARY_UNITS:
            if amount >= size and not (exact and amount * 10 % size and size > 2**20):
                return f"{amount / size:.1f}".removesuffix(".0") + unit
    return f"{amount:,}"
