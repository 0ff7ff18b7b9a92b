"""Test functions with known minima, alone and in families of related tasks."""

from bayeszoo.bo.problems.families import FAMILIES, Family
from bayeszoo.bo.problems.functions import PROBLEMS, Problem

__all__ = ["FAMILIES", "PROBLEMS", "Family", "Problem"]
