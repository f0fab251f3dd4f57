"""What the plugins' counts have in common."""

NO_LIMIT = 2**31 - 1
"""The largest count. An answer of that much means that there is no limit."""
