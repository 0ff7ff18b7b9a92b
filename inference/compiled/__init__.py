"""Compiled programs, kept in memory and on disk for each version of a model."""
