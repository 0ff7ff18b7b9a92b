"""How we condition: fitting, checking and comparing models.

`__init__.pyi` lists the names. JAX loads with the first that is used.
"""

import lazy_loader

from bayeszoo.inference.runtime import forking  # noqa: F401  (starts watching for forks)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
