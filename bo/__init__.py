"""What to try next: spaces, studies and histories. Importing this package loads no JAX.

`__init__.pyi` lists the names. Each is imported when it is first used.
"""

import lazy_loader

from bayeszoo import inference as _inference  # noqa: F401  (watches for forks from now on)

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("acquisition", "plots", "problems")]
