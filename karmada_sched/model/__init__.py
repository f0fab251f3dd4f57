"""Frozen values, and how each is read from its Kubernetes form. No I/O."""
