"""`Reloader`: puts a changed configuration in force while the server runs.

The files are compared by content once a second, which also sees a ConfigMap's swapped link. They
count only once two looks agree, so one that is half written or briefly missing does no harm.

All that can fail or take long happens on the reloader's own thread, beside the old configuration.
The server then switches with one assignment. What only the old one used is closed a while later,
when the work that had begun with it is over.
"""

from __future__ import annotations

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from prometheus_client import Counter, Gauge

from karmada_sched.errors import ConfigError, KarmadaSchedError, describe
from karmada_sched.framework.config import Configuration
from karmada_sched.library.sources import read_configuration
from karmada_sched.loading.registry import Registry
from karmada_sched.services.process import Process
from karmada_sched.services.settings import PluginFlags

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LOOKS = 1.0
_SECONDS_BEFORE_ANOTHER_TRY = 60.0
_SECONDS_BEFORE_CLOSING = 30.0  # no call to an estimator or a webhook lasts longer
_SECONDS_TO_STOP = 2.0

Close = Callable[[], object]
Switch = Callable[[Configuration, Registry], Close | None]
"""Makes a server use these started plugins, or raises and changes nothing. It may give what
closes the things that it has replaced."""


class Reloader:
    """Owns a server's plugins. It reads the configuration at once, and a bad one raises.

    :param adapt: Gives the part of a configuration that this server is to use.
    """

    def __init__(
        self, flags: PluginFlags, adapt: Callable[[Configuration], Configuration] = lambda c: c
    ) -> None:
        self._flags, self._adapt, self._path = flags, adapt, flags.configuration_path()
        content = _content(self._path)
        self.configuration = adapt(flags.configuration())
        self.registry = flags.registry(self.configuration)
        self._named = _files_named(self.configuration)
        self._in_force = [content, *map(_content, self._named)]
        self._seen = self._tried = self._in_force
        """All three are the contents of the file, and then of those that it names."""
        self._templates, self._problem, self._try_again_at = True, "", math.inf
        self._replaced: deque[tuple[float, Close]] = deque()
        self._is_up_to_date = Gauge(
            "karmada_sched_config_up_to_date",
            "0 while the configuration file is not the one in force.",
            registry=None,
        )
        self._reloads = Counter(
            "karmada_sched_config_reloads_total",
            "Tries to put a changed configuration in force.",
            ("result",),
            registry=None,
        )

    def start_plugins(self, process: Process, *, templates: bool) -> None:
        """Start them, and have those of that time closed at exit."""
        self._templates = templates
        self.registry.start(templates=templates)
        process.at_exit(self._close)
        self._is_up_to_date.set(1)
        for result in ("success", "failure"):
            self._reloads.labels(result)
        process.metrics.register(self._is_up_to_date)
        process.metrics.register(self._reloads)

    def follow(self, process: Process, switch: Switch) -> None:
        """Look at the files from now on, until the process stops."""

        def keep_looking() -> None:
            while not process.stopping.wait(_SECONDS_BETWEEN_LOOKS):
                self.look(switch, time.monotonic)

        def stop() -> None:
            process.stopping.set()
            thread.join(_SECONDS_TO_STOP)

        thread = threading.Thread(target=keep_looking, name="reload", daemon=True)
        thread.start()
        process.at_exit(stop)

    def look(self, switch: Switch, clock: Callable[[], float]) -> None:
        """Do what is due."""
        while self._replaced and self._replaced[0][0] <= clock():
            self._replaced.popleft()[1]()
        before, self._seen = self._seen, [*map(_content, (self._path, *self._named))]
        if self._seen != before or (self._seen == self._tried and clock() < self._try_again_at):
            return
        self._tried, self._try_again_at = self._seen, math.inf
        if self._seen != self._in_force:
            self._is_up_to_date.set(0)  # so that a plugin which hangs at its start shows too
            try:
                self._reload(switch, clock)
            except Exception as error:
                self._try_again_at = clock() + _SECONDS_BEFORE_ANOTHER_TRY
                self._report(error)
        elif self._problem:
            _log.info("%s is the configuration in force again", self._path)
        if self._tried == self._in_force:
            self._problem = ""
            self._is_up_to_date.set(1)

    def _reload(self, switch: Switch, clock: Callable[[], float]) -> None:
        if self._tried[0] is None:
            raise ConfigError(f"{self._path} is missing or cannot be read")
        configuration = self._adapt(read_configuration(self._path))
        if _content(self._path) != self._tried[0]:
            self._tried = []  # it is being written again
            return
        self._named = _files_named(configuration)
        self._seen = self._tried = [self._tried[0], *map(_content, self._named)]
        registry = self._flags.registry(configuration, previous=self.registry)
        try:
            registry.start(templates=self._templates)
            close_others = switch(configuration, registry)
        except Exception:
            registry.close()
            raise
        for close in filter(None, (close_others, self.registry.close)):
            self._replaced.append((clock() + _SECONDS_BEFORE_CLOSING, close))
        self.configuration, self.registry, self._in_force = configuration, registry, self._tried
        self._reloads.labels("success").inc()
        _log.info("reloaded the configuration from %s", self._path)

    def _report(self, error: Exception) -> None:
        self._reloads.labels("failure").inc()
        if (problem := describe(error)) != self._problem:
            self._problem, is_a_bug = problem, not isinstance(error, KarmadaSchedError)
            _log.error("the old configuration stays in force: %s", problem, exc_info=is_a_bug)

    def _close(self) -> None:
        while self._replaced:
            self._replaced.popleft()[1]()
        self.registry.close()


def _files_named(configuration: Configuration) -> list[Path]:
    return [path for each in configuration.members if (path := each.scheduler_configuration)]


def _content(path: Path) -> bytes | None:
    """Only a regular file is read, since a pipe could be read only once."""
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None
