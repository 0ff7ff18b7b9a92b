"""Past runs and earlier results, read from the tables and studies that people have. No JAX.

`reading` holds the two public readers. `sources` sorts their input into tables and studies, and
`formats` turns a file into tables. `header` matches names to the space. `rows` reads a table's
cells and `studies` a study's typed trials, and both hand over the `Row` of `points`.
"""

from bayeszoo.bo.tables.header import STATE_NAMES, TIMES, noise_headers, parameter_header
from bayeszoo.bo.tables.history import History
from bayeszoo.bo.tables.points import Row
from bayeszoo.bo.tables.reading import Results, read_history, read_results
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.tasks import PastTask
from bayeszoo.bo.tables.writer import check_format, write_csv, write_table

__all__ = [
    "STATE_NAMES",
    "TIMES",
    "History",
    "PastTask",
    "Report",
    "Results",
    "Row",
    "check_format",
    "noise_headers",
    "parameter_header",
    "read_history",
    "read_results",
    "write_csv",
    "write_table",
]
