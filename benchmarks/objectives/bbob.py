"""The 24 noise-free functions of BBOB (Hansen, Finck, Ros and Auger 2009), from `ioh`."""

from bayeszoo import bo
from benchmarks.loop import Params

INPUTS = 5


class Bbob:
    """One instance of one function, in five inputs."""

    def __init__(self, function: int, instance: int) -> None:
        import ioh

        self.function = ioh.get_problem(function, instance, INPUTS)
        self.space = {f"x{i}": bo.Float(-5, 5) for i in range(INPUTS)}
        self.minimum = float(self.function.optimum.y)

    def __call__(self, params: Params) -> float:
        return float(self.function([params[name] for name in self.space]))
