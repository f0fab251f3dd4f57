"""The library's calls and their results, as programs import them from `karmada_sched` itself.

They stand apart from `public`, so that loading a plugin loads no simulator and no report.
"""

from karmada_sched.library.results import Choice, DecisionList, EstimateList
from karmada_sched.library.scheduler import Scheduler
from karmada_sched.library.single_calls import estimate, plan, schedule, simulate, where
from karmada_sched.report.of_results import to_html
from karmada_sched.simulation.plan.changes import Change, Plan
from karmada_sched.simulation.plan.node_kinds import Need
from karmada_sched.simulation.simulate.results import Simulation, Waits, WorkloadRun
from karmada_sched.simulation.world.capacity import ClusterCapacity

__all__ = [
    "Change",
    "Choice",
    "ClusterCapacity",
    "DecisionList",
    "EstimateList",
    "Need",
    "Plan",
    "Scheduler",
    "Simulation",
    "Waits",
    "WorkloadRun",
    "estimate",
    "plan",
    "schedule",
    "simulate",
    "to_html",
    "where",
]
