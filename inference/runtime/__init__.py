"""The conditions under which our code runs: JAX's settings, threads, forks and progress."""
