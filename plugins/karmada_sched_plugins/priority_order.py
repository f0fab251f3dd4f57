"""The usual order of the line."""

from karmada_sched import Binding, hookimpl


class PriorityOrder:
    """Has bindings go by the priority that their policy gives them."""

    feature_gate = "PriorityBasedScheduling"

    @hookimpl
    def rank_binding(self, binding: Binding) -> int:
        return binding.priority
