"""The built-in plugins. They use only the public API, as any other plugin must.

Import their classes from here, to subclass or wrap them. The modules below may change.
They load on first use, so that a command imports only the plugins that are enabled.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from karmada_sched_plugins.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or name[:1].isupper():  # any other is a module, or nothing
            return getattr(importlib.import_module("karmada_sched_plugins.public"), name)
        raise AttributeError(f"module 'karmada_sched_plugins' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
