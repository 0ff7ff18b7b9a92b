"""The model of learning curves. It is NumPy, so that a report is quick and loads no JAX."""
