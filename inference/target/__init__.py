"""A model and its data as pure JAX functions: its sites, its density and its conditionals."""
