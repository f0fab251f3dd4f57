import pytest
from lua_builders import customization, enabled, farm

from karmada_sched import Scheduler
from karmada_sched.testing import cluster, policy


class Studio:
    """Schedules workloads on one cluster, with the plugin enabled."""

    def __init__(self, args=None, **options):
        self.warnings = []
        self.scheduler = Scheduler(
            **{"timeout": 60} | options,
            config=enabled(**args or {}),
            on_warning=self.warnings.append,
        )

    def schedule(self, *objects):
        self.warnings.clear()
        kinds = [("example.com/v1", "RenderFarm"), ("apps/v1", "Deployment")]
        return self.scheduler.schedule(cluster("east", apis=kinds), policy(selects=kinds), objects)

    def size(self, *objects):
        (decision,) = self.schedule(*objects)
        assert "plugin LuaInterpreter" not in decision.message
        return decision.binding.workload

    def replicas(self, body, **spec):
        return self.size(customization(replicas=body), farm(**spec))

    def components(self, body, **spec):
        return self.size(customization(components=body), farm(**spec))

    def evaluate(self, expression, **spec):
        """What a Lua expression comes to, as text."""
        body = f"return 1, {{priorityClassName = tostring({expression})}}"
        return self.replicas(body, **spec).request.priority_class


@pytest.fixture(scope="session")
def studio():
    shared = Studio()
    with shared.scheduler:
        yield shared


@pytest.fixture
def open_studio():
    """Makes a `Studio` with other arguments or options."""
    opened = []

    def open_one(args=None, **options):
        opened.append(Studio(args, **options))
        return opened[-1]

    yield open_one
    for each in opened:
        each.scheduler.close()
