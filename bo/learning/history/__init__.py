"""Past runs, read as tasks over one space. It loads no JAX."""

from bayeszoo.bo.learning.history.history import History
from bayeszoo.bo.learning.history.reading import read_history
from bayeszoo.bo.learning.history.tasks import PastTask

__all__ = ["History", "PastTask", "read_history"]
