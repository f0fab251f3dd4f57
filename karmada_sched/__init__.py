"""Decides which Kubernetes clusters run a workload.

The names of `public` and `public_calls` are the whole public API, for users and for plugins alike.
Import them from here. They load on first use, so that the command handles Ctrl-C as it starts.
"""

import importlib.util
from typing import TYPE_CHECKING

from karmada_sched.version import __version__ as __version__

if TYPE_CHECKING:
    from karmada_sched.public import *  # noqa: F403
    from karmada_sched.public_calls import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if importlib.util.find_spec(f"karmada_sched.{name}"):
            return importlib.import_module(f"karmada_sched.{name}")
        parts = map(importlib.import_module, ("karmada_sched.public", "karmada_sched.public_calls"))
        if name == "__all__":
            return sorted(each for part in parts for each in part.__all__)
        for part in parts:
            if name in part.__all__:
                globals()[name] = getattr(part, name)
                return globals()[name]
        raise AttributeError(f"module 'karmada_sched' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
