"""Past runs and earlier results, read from the files that people have. This loads no JAX.

Every source becomes a `Grid` (`sources`), its columns are matched to names (`header`) and read
(`columns`), and its rows become points (`rows`). `reading` holds the two public readers.
"""

from bayeszoo.bo.history.reading import Results, read_history, read_results
from bayeszoo.bo.history.report import Report
from bayeszoo.bo.history.rows import Row
from bayeszoo.bo.history.tasks import History, Task
from bayeszoo.bo.history.writer import write_csv

__all__ = [
    "History",
    "Report",
    "Results",
    "Row",
    "Task",
    "read_history",
    "read_results",
    "write_csv",
]
