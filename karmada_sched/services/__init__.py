"""The long-running programs: wiring only."""
