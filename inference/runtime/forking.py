"""JAX's threads do not survive a fork, and a child that waits for them hangs. We refuse instead.

This module imports no JAX, so it can be watching before a user's own code starts JAX.
"""

import os
import sys

_inherited_jax = False


def _after_fork() -> None:
    global _inherited_jax
    # JAX has no public way to ask this. If the name moves, the dictionary's absence says "yes".
    bridge = sys.modules.get("jax._src.xla_bridge")
    _inherited_jax = "jax" in sys.modules and bool(getattr(bridge, "_backends", True))


def refuse_if_forked() -> None:
    if _inherited_jax:
        raise RuntimeError(
            "This process was forked after JAX had started, and would hang. Start workers with "
            "multiprocessing.get_context('spawn')."
        )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
