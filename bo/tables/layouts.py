"""Whether each table has the columns that it needs, and what to say if it has not."""

from functools import partial

from bayeszoo.bo.tables.cells import bare
from bayeszoo.bo.tables.grid import Grid
from bayeszoo.bo.tables.header import Layout, header_score, lay_out, listed, lookalike, no_column
from bayeszoo.bo.tables.report import Report
from bayeszoo.bo.tables.request import Request
from bayeszoo.bo.tables.sources import Sources


def find_layouts(
    sources: Sources, request: Request, report: Report, *, need_objective: bool
) -> list[tuple[Grid, Layout]]:
    """The tables to read, each with the positions of its columns."""
    tables, skipped = [], []
    for grid in sources.grids(partial(header_score, request=request)):
        layout = lay_out(grid, request)
        problem = _problem(grid, layout, request, need_objective)
        # A sheet with parameters and results is data, so any other fault in it is an error.
        is_data = bool(layout.params) and layout.objective is not None
        if problem is None:
            tables.append((grid, layout))
        elif (grid.optional and not is_data) or (grid.is_study and not layout.params):
            skipped.append(problem)
            if layout.params:
                report.warnings.append(f"Skipped: {problem}")
            else:
                report.notes.append(f"Skipped {grid.origin}: it has none of the parameters.")
        else:
            raise ValueError(problem)
    if not tables:
        raise ValueError(" ".join(skipped[:3]) or f"There is no table to read. {report}")
    anywhere = {name for _, layout in tables for name in layout.params}
    for grid, layout in tables:
        _check_parameters(grid, layout, request, report, anywhere)
        unused = [grid.header[position] for position in layout.unused]
        if grid.is_study:
            unused = [h.removeprefix("params_") for h in unused if h.startswith("params_")]
            if request.objective != "value":
                report.notes.append(f"{grid.origin}: a study brings its own results.")
        if unused:
            report.notes.append(f"{grid.origin}: ignored, as not in the space: {listed(unused)}.")
    return tables


def _problem(grid: Grid, layout: Layout, request: Request, need_objective: bool) -> str | None:
    if not any(map(bare, grid.header)):
        return f"{grid.origin} is empty."
    if not layout.params and (grid.is_study or not layout.extra):
        near = [name for name in request.space if lookalike(name, grid, layout)]
        return no_column(grid, layout, "any parameter, such as", [*near, *request.space][0])
    if layout.objective is None and need_objective:
        message = no_column(grid, layout, "the objective", request.objective)
        return f"{message} Or name one with objective=."
    for name in () if grid.is_study else request.task:
        if name not in layout.task:
            return no_column(grid, layout, "the task", name)
    return None


def _check_parameters(
    grid: Grid, layout: Layout, request: Request, report: Report, anywhere: set[str]
) -> None:
    """A run may lack a parameter. But if a column looks like it, the name is the likelier fault."""
    for name, parameter in request.space.items():
        if name in layout.params or grid.is_study or parameter.count == 1:
            continue
        message = no_column(grid, layout, "the parameter", name)
        if near := lookalike(name, grid, layout):
            message += f" If it is something else, pass columns={{{near!r}: None}}."
        if name not in anywhere and (near or name in request.aliases):
            raise ValueError(message)
        if near or (name not in anywhere and not parameter.when and not layout.extra):
            report.warnings.append(message)
