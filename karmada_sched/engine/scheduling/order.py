"""`Order`: asks the order chain where a binding stands in line, and whose turn it is."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from karmada_sched.engine.scheduling.memories import Memories
from karmada_sched.engine.scheduling.queue import Queue
from karmada_sched.engine.state.record import Record
from karmada_sched.engine.state.state import State
from karmada_sched.errors import PluginError, brief
from karmada_sched.framework.checks import check_type
from karmada_sched.framework.profile import BadAnswerError
from karmada_sched.model.binding import Binding
from karmada_sched.pipeline.members import Members
from karmada_sched.pipeline.pipeline import Pipeline

_Answer = TypeVar("_Answer")


class Order:
    """A plugin's fault is reported, and the line goes on as if it had no opinion."""

    def __init__(self, pipeline: Pipeline, state: State, memories: Memories, queue: Queue) -> None:
        self._pipeline, self._state, self._memories, self._queue = pipeline, state, memories, queue
        self._last_choice: tuple[object, str] = (None, "")
        """With what it was made for. It holds while one binding after another is only dismissed."""
        self._last_fault = ""

    def place_of(self, binding: Binding) -> tuple[int, str]:
        """Its rank, and the name of its queue."""
        rank = self._ask(binding, "rank_binding", operator.index, binding=binding)
        queue = self._ask(binding, "name_queue", lambda a: check_type(a, str), binding=binding)
        return rank or 0, queue or ""

    def choose(self, heads: Mapping[str, Record]) -> str:
        """The queue that goes next. `heads` are all of one rank, and the oldest is first."""
        # The heads' order breaks ties. In a long line it changes too often to ask each time.
        basis = self._state.version, self._queue.is_short and tuple(heads)
        made_for, name = self._last_choice
        if made_for != basis or name not in heads:
            cache = self._state.cache
            bindings = {name: each.binding for name, each in heads.items()}
            oldest = next(iter(heads))
            chosen = self._ask(
                bindings[oldest],
                "choose_queue",
                partial(_check_choice, heads),
                heads=bindings,
                bindings=cache.bindings,
                clusters=cache.clusters,
            )
            name = oldest if chosen is None else chosen
            self._last_choice = basis, name
        return name

    def _ask(
        self, whose: Binding, hook: str, check: Callable[[Any], _Answer], **arguments: object
    ) -> _Answer | None:
        state = self._state
        run = self._pipeline.run_for(whose.scheduler_name, state.cache.others.snapshot())
        links = run.profile.links[hook]
        for link in links:
            try:
                if "memory" in link.argument_names:
                    arguments["memory"] = self._memories.of(run.profile, link)
                if "members" in link.argument_names:
                    arguments["members"] = Members(state.members, run, state.holds.shared)
                call = partial(run.call, link, check, **arguments)
                if (answer := self._pipeline.ask_about(run, hook, call)) is not None:
                    return answer
            except PluginError as error:
                if str(error) != self._last_fault:
                    self._pipeline.on_fault(f"going on without its say in the order: {error}")
                self._last_fault = str(error)
        return None


def _check_choice(heads: Mapping[str, Record], answer: object) -> str:
    if (name := check_type(answer, str)) not in heads:
        raise BadAnswerError(f"chose the queue {brief(name)}, which it was not offered")
    return name
