"""Tables and studies that people have, read as rows; and tables written. No JAX.

The reader has three stages: `files` turns bytes into a table, `headers` matches its headers to the
names that are wanted, and `cells` reads the cells as rows. `reader` runs them. Each client states
what it wants in a `Request` of its own: `results` for a study, `pool` for candidates and
descriptors, and `learning.history` for past runs.
"""

from bayeszoo.bo.tables.cells.row import Row
from bayeszoo.bo.tables.headers.names import parameter_header
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.writer import check_format, write_csv, write_table

__all__ = ["Report", "Row", "check_format", "parameter_header", "write_csv", "write_table"]
