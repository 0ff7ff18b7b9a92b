"""Past runs and earlier results, read from the files that people have. This loads no JAX.

Every source becomes a `Grid` (`sources`), its columns are matched to names (`header`) and read
(`columns`), and its rows become points (`rows`). `reading` holds the two public readers.
"""

from bayeszoo.bo.tables.reading import Results, read_history, read_results
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.rows import Row
from bayeszoo.bo.tables.tasks import History, Task
from bayeszoo.bo.tables.writer import write_csv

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
