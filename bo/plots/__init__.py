"""Pictures of a study or of a learned model, in the user's names and units.

Each takes `ax=` and returns the axes that it drew on. Without `ax`, it opens a pyplot figure.
"""

from bayeszoo.bo.plots.fronts import front
from bayeszoo.bo.plots.learned import adaptation, embeddings
from bayeszoo.bo.plots.page import overview
from bayeszoo.bo.plots.pairs import interactions
from bayeszoo.bo.plots.predictions import history_help, leave_one_out
from bayeszoo.bo.plots.runs import curves
from bayeszoo.bo.plots.sections import slices
from bayeszoo.bo.plots.shares import importance
from bayeszoo.bo.plots.spec import limits
from bayeszoo.bo.plots.surfaces import contours, triangle
from bayeszoo.bo.plots.timeline import progress

__all__ = [
    "adaptation",
    "contours",
    "curves",
    "embeddings",
    "front",
    "history_help",
    "importance",
    "interactions",
    "leave_one_out",
    "limits",
    "overview",
    "progress",
    "slices",
    "triangle",
]
