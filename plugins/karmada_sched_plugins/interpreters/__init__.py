"""Interpreters, one for each family of workloads."""
