"""A scheduler that notes how some plugins behave, for `check_plugin`."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from typing import Any

import attrs

from karmada_sched.estimation.node_columns import NodeColumns
from karmada_sched.framework.profile import Link, Run
from karmada_sched.library.scheduler import Scheduler
from karmada_sched.model.binding import Binding
from karmada_sched.model.cluster_columns import ClusterColumns
from karmada_sched.model.fields import Fields


def _state(value: object) -> str:
    """All that can be seen of a hook's argument, as text."""
    if isinstance(value, NodeColumns):
        return repr([(node, value.pods_on(row)) for row, node in enumerate(value)])
    if isinstance(value, Binding):
        return repr((value, value.manifest))
    if isinstance(value, ClusterColumns):
        return repr(list(value))
    return repr(value.raw if isinstance(value, Fields) else value)


class WatchedScheduler(Scheduler):
    """Calls `on_problem` when one of the plugins `watched` is late or changes an argument."""

    def watch(self, watched: Collection[str], on_problem: Callable[[str], None]) -> None:
        """Start watching."""
        self.uncalled: set[tuple[str, str]] = set()
        """The plugins and hooks that nothing has called yet."""
        for links in self._registry.default_profile.links.values():
            for index, link in enumerate(links):
                if link.plugin in watched and isinstance(links, list):
                    self.uncalled.add((link.plugin, link.hook))
                    links[index] = attrs.evolve(link, function=self._spy(link, on_problem))

    def new_run(self) -> Run:
        """For calling the hooks that only servers use."""
        return Run(self._registry.default_profile, self._pipeline.timeout)

    def _spy(self, link: Link, on_problem: Callable[[str], None]) -> Callable[..., object]:
        def call(*arguments: Any) -> object:
            self.uncalled.discard((link.plugin, link.hook))
            before, started = list(map(_state, arguments)), time.monotonic()
            answer = link.function(*arguments)
            if time.monotonic() - started > self._pipeline.timeout:
                on_problem(f"{link.plugin} outlasted its deadline in {link.hook}")
            for name, value, state in zip(link.argument_names, arguments, before, strict=True):
                if name != "warn" and _state(value) != state:
                    on_problem(f"{link.plugin} changed its argument {name} in {link.hook}")
            return answer

        return call
