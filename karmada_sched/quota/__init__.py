"""Federated quota on a live control plane: admission, the ledger and the recount."""
