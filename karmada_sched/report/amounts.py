"""Amounts of resources in words, and the order in which resources are shown."""

from collections.abc import Iterable

from karmada_sched.model.resources import CPU, MEMORY, PODS, amount_in_words


def describe_amount(resource: str, amount: int) -> str:
    """`amount_in_words`, with more than one cpu rounded to a tenth."""
    is_rounded = resource == CPU and amount >= 1000
    return amount_in_words(resource, round(amount, -2) if is_rounded else amount)


def by_importance(resources: Iterable[str]) -> list[str]:
    """Devices first, since they are the scarcest. The count of pods is left out."""
    return sorted(
        (name for name in resources if name != PODS),
        key=lambda name: ("/" not in name, name != CPU, name != MEMORY, name),
    )
