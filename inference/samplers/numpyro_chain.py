"""A full fit's chains, on NumPyro's own `MCMC`.

`MCMC.run` would compile again on every call, and cannot be interrupted. So it runs inside one
compiled program that takes a few steps from any state, with the model and data as arguments.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.infer import HMC, MCMC, NUTS, DiscreteGibbs, Gibbs
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import unconstrain_fn

from bayeszoo.inference.compiled.programs import Program, rare_program
from bayeszoo.inference.samplers.partition_kernel import PartitionMH
from bayeszoo.inference.samplers.plain_model import PlainModel
from bayeszoo.inference.samplers.starts import TRIES, middle, no_start, prior_draws
from bayeszoo.inference.target.data import Data, take
from bayeszoo.inference.target.target import Draw, Model, Strategy, Target

KernelMaker: TypeAlias = Callable[[Model], MCMCKernel]
Stats = dict[str, Any]

_STEPS_AT_ONCE = 25
_STATS = {  # ArviZ's names for the fields of a kernel's state
    "potential_energy": "potential_energy",
    "energy": "energy",
    "diverging": "diverging",
    "acceptance_rate": "accept_prob",
    "n_steps": "num_steps",
    "step_size": "adapt_state.step_size",
}


@jax.tree_util.register_static
@dataclass(frozen=True, kw_only=True)
class NumPyroSampler:
    """The options of `fit` that decide the kernel."""

    num_warmup: int
    target_accept_prob: float
    max_tree_depth: int
    num_moves: int
    num_leapfrog: int | None
    step_size: float
    kernel: KernelMaker | None
    dense_mass: bool | tuple[tuple[str, ...], ...]

    def init(
        self,
        target: Target,
        data: Data,
        rng: np.random.Generator,
        strategy: Strategy | None,
        first: Draw | None = None,
    ) -> Any:
        """A kernel's state with a finite density.

        It tries `first`, and then the strategy: by default the median of three prior draws.
        """
        # A kernel that the user's function makes may have a strategy of its own.
        is_own = strategy is None and bool(self.kernel) and not inspect.isclass(self.kernel)
        for attempt in range(TRIES):
            if first is not None and attempt == 0:
                draw = first
            elif strategy is None:
                draw = middle(prior_draws(target, data, 3, rng))
            else:
                draw = take(prior_draws(target, data, 1, rng, strategy), 0)
            seed = rng.integers(2**32, size=2, dtype=np.uint32)
            state = _settled((_own_init if is_own else _init)(target, data, self, seed, draw))
            last = _last_block(state)
            found = [getattr(last, name, 0.0) for name in ("potential_energy", "z_grad")]
            if all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(found)):
                return state
        raise no_start(target, data, draw)

    def run(
        self, target: Target, data: Data, state: Any, count: int, report: Callable[[int], Any]
    ) -> tuple[Draw, Stats]:
        """The next `count` draws, of which the first `num_warmup` of a chain tune the kernel."""
        parts = []
        for done in range(0, count, _STEPS_AT_ONCE):
            state, found = _settled(_advance(target, data, self, state))
            parts.append(found)
            report(min(_STEPS_AT_ONCE, count - done))
        draws, stats = jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)
        if "potential_energy" in stats:
            stats["lp"] = -stats.pop("potential_energy")
        if "n_steps" in stats and not self.num_leapfrog:
            stats["tree_depth"] = np.ceil(np.log2(stats["n_steps"] + 1)).astype(int)
            depth = getattr(self._smooth_kernel(lambda: None), "_max_tree_depth", np.inf)
            stats["reached_max_tree_depth"] = stats["n_steps"] >= 2.0 ** np.max(depth) - 1
        return draws, stats

    def build(self, model: PlainModel) -> MCMCKernel:
        """Our moves for the partitions, Gibbs for other discrete sites, and then the rest."""
        sites = model.target.sites
        blocks = [
            (PartitionMH(model, self.num_moves), sites.partitions),
            (DiscreteGibbs(model), tuple(model.listed)),
            (self._smooth_kernel(model), sites.smooth),
        ]
        blocks = [block for block in blocks if block[1]]
        return Gibbs(blocks) if sites.discrete else blocks[0][0]

    def _smooth_kernel(self, model: Model) -> MCMCKernel:
        """A class gets whichever options it takes, and a function only the model."""
        maker: Any = self.kernel or (HMC if self.num_leapfrog else NUTS)
        dense = self.dense_mass if isinstance(self.dense_mass, bool) else list(self.dense_mass)
        options = {"dense_mass": dense, "step_size": self.step_size}
        options |= {"target_accept_prob": self.target_accept_prob}
        options |= {"max_tree_depth": self.max_tree_depth}
        if self.num_leapfrog:
            options |= {"num_steps": self.num_leapfrog, "trajectory_length": None}  # type: ignore[dict-item]
        takes = _arguments(maker) if inspect.isclass(maker) else set()
        if dense and "dense_mass" not in takes:
            raise ValueError(f"`dense_mass` cannot be passed on to {maker!r}. Set it in there.")
        kernel = maker(model, **{name: value for name, value in options.items() if name in takes})
        if not isinstance(kernel, MCMCKernel):
            raise TypeError(f"`kernel` must make a NumPyro kernel of a model, but gave {kernel!r}.")
        if kernel.is_ensemble_kernel:
            raise ValueError(
                f"{type(kernel).__name__} moves all chains together. Run NumPyro's MCMC yourself, "
                "and give its draws to `inference.from_samples`."
            )
        return kernel


def _arguments(kind: type) -> set[str]:
    """The keywords that a class takes, with those that it passes on to its base."""
    parameters = inspect.signature(kind).parameters
    passes_on = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    return {*parameters, *(_arguments(kind.__mro__[1]) if passes_on else ())}


def _settled(tree: Any) -> Any:
    """As NumPy, but for the keys. That drops JAX's weak types, which would compile again."""

    def settle(leaf: Array) -> Array | np.ndarray:
        return leaf if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key) else np.asarray(leaf)

    return jax.tree.map(settle, tree)


def _last_block(state: Any) -> Any:
    return getattr(state, "block_states", (state,))[-1]


def _reads_the_model(kernel: MCMCKernel) -> bool:
    """Whether it maps its samples to the sites' values. If not, it only knows a potential."""
    return type(kernel).postprocess_fn is not MCMCKernel.postprocess_fn


@rare_program
def _init(target: Target, data: Data, sampler: NumPyroSampler, seed: Array, draw: Draw) -> Any:
    model, key = PlainModel(target, data), jax.random.wrap_key_data(seed)
    return sampler.build(model).init(key, sampler.num_warmup, model.values_of(draw), (), {})


@rare_program
def _own_init(target: Target, data: Data, sampler: NumPyroSampler, seed: Array, draw: Draw) -> Any:
    """The same, but `draw` is only for a kernel that cannot find a start."""
    model = PlainModel(target, data)
    kernel = sampler.build(model)
    start = None if _reads_the_model(kernel) else model.values_of(draw)
    return kernel.init(jax.random.wrap_key_data(seed), sampler.num_warmup, start, (), {})


@Program
def _advance(target: Target, data: Data, sampler: NumPyroSampler, state: Any) -> Any:
    model, fields = PlainModel(target, data), {}
    block = f"block_states.{len(state.block_states) - 1}." if target.sites.discrete else ""
    for name, path in _STATS.items():
        try:
            attrgetter(path)(_last_block(state))
        except AttributeError:  # not every kernel has it
            continue
        fields[name] = block + path
    kernel = sampler.build(model)
    is_translated = sampler.kernel and not target.sites.discrete and _reads_the_model(kernel)

    def draw_of(sample: Any) -> Draw:
        if is_translated:  # a user's kernel may hold its sample in any form
            values = kernel.postprocess_fn((), {})(sample)
            sample = unconstrain_fn(model, (), {}, {n: values[n] for n in target.sites.smooth})
        return model.draw_of(sample)

    mcmc = MCMC(
        kernel,
        num_warmup=sampler.num_warmup,
        num_samples=_STEPS_AT_ONCE,
        postprocess_fn=draw_of,
        progress_bar=False,
    )
    mcmc.post_warmup_state = state  # the kernel counts its own steps, and tunes while they are few
    start = None if is_translated else getattr(state, kernel.sample_field)  # it only gives shapes
    mcmc.run(state.rng_key, extra_fields=tuple(fields.values()), init_params=start)
    extra = mcmc.get_extra_fields()
    return mcmc.last_state, (mcmc.get_samples(), {name: extra[f] for name, f in fields.items()})
