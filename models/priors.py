"""Any model, with other priors."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpyro.distributions as dist
from numpyro.primitives import Messenger


def with_priors(model: Callable[..., Any], /, **priors: dist.Distribution) -> Callable[..., Any]:
    """The model with those priors at its sampled sites, by name.

    The prior of one number serves for every entry of a vector. The new model keeps the old one's
    arguments, `scaling` and `process`. A name that the model does not sample is an error when the
    model is first run.

    Args:
        model: A NumPyro function, or a part.
        **priors: A distribution for each site to change.
    """
    for name, prior in priors.items():
        if not isinstance(prior, dist.Distribution):
            raise TypeError(
                f"The prior of {name!r} must be a NumPyro distribution, but it is {prior!r}. To "
                "fix a value, use `numpyro.handlers.condition`."
            )

    @functools.wraps(model, updated=())
    def changed(*args: Any, **kwargs: Any) -> Any:
        with _Replacing(priors) as handler:
            found = model(*args, **kwargs)
        if unknown := [name for name in priors if name not in handler.sampled]:
            raise ValueError(
                f"with_priors got {unknown[0]!r}, but the sampled sites are {handler.sampled}."
            )
        return found

    changed.__name__ = f"with_priors({getattr(model, '__name__', type(model).__name__)})"
    for name in ("scaling", "space", "direction"):  # all that a model says of itself
        if hasattr(model, name):
            setattr(changed, name, getattr(model, name))
    if hasattr(model, "process"):
        vars(changed)["process"] = with_priors(model.process, **priors)
    return changed


class _Replacing(Messenger):
    """Puts the priors in their places, and notes the sites that could have had one."""

    def __init__(self, priors: Mapping[str, dist.Distribution]) -> None:
        super().__init__()
        self.priors, self.sampled = priors, list[str]()

    def __enter__(self) -> "_Replacing":
        super().__enter__()
        return self

    def process_message(self, msg: dict[str, Any]) -> None:
        if msg["type"] == "sample" and not msg["is_observed"] and msg["name"] != "y":
            self.sampled.append(name := msg["name"])
            if name in self.priors:
                msg["fn"] = _shaped_like(msg["fn"], self.priors[name], name)


def _shaped_like(old: dist.Distribution, new: dist.Distribution, name: str) -> dist.Distribution:
    if (new.batch_shape, new.event_shape) == (old.batch_shape, old.event_shape):
        return new
    shape = old.shape()
    batch, event = shape[: len(shape) - new.event_dim], shape[len(shape) - new.event_dim :]
    sizes = zip(reversed(new.batch_shape), reversed(batch), strict=False)
    fits = len(new.batch_shape) <= len(batch) and all(own in (1, size) for own, size in sizes)
    if not fits or event != new.event_shape or new.event_dim > old.event_dim:
        raise ValueError(f"Site {name!r} has shape {shape}, but its new prior has {new.shape()}.")
    return new.expand(batch).to_event(old.event_dim - new.event_dim)
