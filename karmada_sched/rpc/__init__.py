"""Karmada's estimator protocol, as server and as client."""
