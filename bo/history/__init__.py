"""Past runs and earlier results, read from the files that people have. This loads no JAX."""

from bayeszoo.bo.history.report import Report
from bayeszoo.bo.history.tasks import History, Task

__all__ = ["History", "Report", "Task"]
