"""What the plugins' counts have in common."""

from karmada_sched import Fields, Quantity

NO_LIMIT = 2**31 - 1
"""The largest count. An answer of that much means that there is no limit."""


def amount(resource: str, quantity: Quantity) -> int:
    """As nodes count it: cpu in millicores, the rest in whole units."""
    return quantity.millis if resource == "cpu" else quantity.units


def amounts(owner: Fields, key: str) -> dict[str, int]:
    """A list of resources in an object, as nodes count them. None is below 0."""
    return {name: max(amount(name, each), 0) for name, each in owner.quantities(key).items()}


def quantity_of(resource: str, count: int) -> Quantity:
    """The reverse of `amount`."""
    return Quantity.parse(f"{count}m") if resource == "cpu" else Quantity.of(count)
