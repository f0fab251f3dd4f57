"""The plugins that move what is placed."""
