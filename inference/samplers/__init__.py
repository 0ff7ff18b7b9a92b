"""Markov transitions, and the adaptation that tunes them."""
