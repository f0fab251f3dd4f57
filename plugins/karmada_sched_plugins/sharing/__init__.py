"""The plugins for a fleet that is full, and shared."""
