"""Sizes workloads with the Lua scripts of ResourceInterpreterCustomizations.

Nothing is imported here, so that a worker process starts without loading karmada-sched.
"""
