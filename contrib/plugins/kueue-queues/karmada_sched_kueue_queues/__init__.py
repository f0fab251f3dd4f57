"""Capacity from each member's Kueue queues."""

from karmada_sched_kueue_queues.plugin import KueueQueues

__all__ = ["KueueQueues"]
