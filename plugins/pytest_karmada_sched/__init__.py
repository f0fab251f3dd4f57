"""The pytest plugin.

pytest loads it for every run in the environment, so it stands outside `karmada_sched` and
imports that only for a test that asks for the fixture.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from karmada_sched.testing import Fleet


@pytest.fixture
def fleet() -> Fleet:
    """An empty karmada_sched.testing.Fleet, to try scheduler plugins on."""
    from karmada_sched.testing import Fleet

    return Fleet()
