"""What a client of the reader wants, and what it makes of doubtful cells."""

from bayeszoo.bo.tables.headers.layout import Layout
from bayeszoo.bo.tables.headers.query import Query
from bayeszoo.bo.tables.report import Report


class Request(Query):
    """As it stands, it reads points and is strict. A client overrides what it sees otherwise."""

    has_tasks = False  # whether the rows are those of several tasks
    fills_fidelity = True  # whether a row that names none was run at the top
    needs_every_objective = True  # or else a column for any outcome is enough
    results_overrule_states = False  # whether a result beside a state such as "failed" is read
    names_unused = True  # whether the report lists the columns that serve nothing
    supplied: frozenset[str] = frozenset()  # the parameters that the client has other values for

    def review(self, layout: Layout, report: Report) -> None:
        """Take any column that is wanted, although it has none of the names."""

    def result_cell(self, cell: object) -> object:
        """The cell of an objective, as it is to be read."""
        return cell

    def refusal(self, state: str) -> str | None:
        """Why a row in that state is left out, if it is."""
        return None

    def doubt(self, problem: str, report: Report, consequence: str = "") -> None:
        """Deal with a table that can be read, but could mislead. Going on has that consequence."""
        raise ValueError(problem)
