"""Settings as Flink and Spark write them."""

import re
from typing import Any

from karmada_sched import Fields, Quantity

_SIZE = re.compile(r"\s*([0-9]{1,19})\s*(?:([kmgt])b?|b)\s*", re.IGNORECASE)


def memory_size(fields: Fields, key: str) -> Quantity | None:
    """A size in which ``2048m`` and ``2G`` both mean 2Gi, or else a Kubernetes quantity."""
    value = fields.raw.get(key)
    if isinstance(value, str) and (match := _SIZE.fullmatch(value)):
        power = " kmgt".index((match[2] or " ").lower())
        return Quantity.of(int(match[1]) * 1024**power, binary=True)
    return fields.quantity(key)


def settings(owner: Fields, key: str) -> Fields:
    """A configuration map, with nested maps as dotted keys and digits as numbers."""

    def flatten(prefix: str, value: Any) -> dict[str, Any]:
        if isinstance(value, dict):
            return {
                k: v
                for name, each in value.items()
                for k, v in flatten(f"{prefix}.{name}", each).items()
            }
        is_number = isinstance(value, str) and re.fullmatch(r"\s*[0-9]{1,19}\s*", value)
        return {prefix[1:]: int(value) if is_number else value}

    return Fields(flatten("", dict(owner.child(key).raw)), owner, key)
