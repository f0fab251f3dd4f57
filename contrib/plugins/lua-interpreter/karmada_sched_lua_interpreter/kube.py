"""The functions of ``require("kube")``. They run in the plugin's process, which can size pods."""

from typing import Any

import attrs

from karmada_sched import Fields, InputError, Quantity, ReplicaRequest, Warn

from .errors import ScriptError
from .wording import lua_type_of

_ONE = Quantity.of(1)


@attrs.frozen
class KubeLibrary:
    """Answers the calls of one script."""

    warn: Warn
    keeps_priority_class: bool

    def call(self, name: str, arguments: list[Any]) -> object:
        """What the function of that name returns.

        :raises ScriptError: If an argument is wrong.
        """
        try:
            match name:
                case "resourceAdd":
                    return str(sum(map(_quantity, arguments), Quantity()))
                case "getResourceQuantity":
                    return _in_whole_units(_quantity(_only(arguments)))
                case "accuratePodRequirements":
                    return self._pod_requirements(_only(arguments))
        except InputError as error:
            raise ScriptError(str(error)) from None
        raise ScriptError("is not available to scripts that size workloads")

    def _pod_requirements(self, template: object) -> dict[str, Any] | None:
        if not isinstance(template, dict):
            raise ScriptError(f"expected a pod template, got {lua_type_of(template)}")
        if "containers" in template and "spec" not in template:
            self.warn("kube.accuratePodRequirements takes a pod template, but got a bare pod spec")
        requirements = ReplicaRequest.from_template(Fields(template)).to_manifest()
        if "resourceRequest" not in requirements and "nodeClaim" not in requirements:
            return None
        if not self.keeps_priority_class:
            requirements.pop("priorityClassName", None)
        return requirements


def _only(arguments: list[Any]) -> object:
    if len(arguments) != 1:
        raise ScriptError(f"takes one argument, but got {len(arguments)}")
    return arguments[0]


def _quantity(value: object) -> Quantity:
    if value is None:
        return Quantity()
    if not isinstance(value, str):
        raise ScriptError(f'expected a string such as "500m", got {lua_type_of(value)}')
    return Quantity.parse(value)


def _in_whole_units(quantity: Quantity) -> float:
    if quantity.nanos < 0:
        raise ScriptError(f"{quantity} is negative")
    return quantity.nanos / _ONE.nanos
