"""Objectives and tables made from real data."""
