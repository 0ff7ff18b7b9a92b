"""From the trials so far to the next point. Importing the package itself loads no JAX."""
