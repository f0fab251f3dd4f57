"""Plugin discovery, configuration and ordered chains."""
