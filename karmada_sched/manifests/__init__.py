"""From files to model values, and from policies and workloads to bindings."""
