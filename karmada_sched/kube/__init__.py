"""Everything that touches the `kubernetes` client."""
