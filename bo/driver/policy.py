"""Every tuned number in an ask, by name.

Code reads them as `policy.NAME` when it runs, so a benchmark can change one and measure it. None
reaches a saved model. Distances are in the unit cube. Priors belong to their models, the numbers
of `learn` to `learning/policy.py`, and guards against rounding to the lines that they guard.
"""

from typing import NamedTuple

# The design

LEAST_DESIGN_POINTS, MOST_DESIGN_POINTS = 5, 10  # between these, one for each parameter
DESIGN_PATIENCE = 2**16  # Sobol points to try before giving up on a feasibility function
GUESS_TRIALS = 12  # a box around the user's guess widens to the whole space over so many trials
OPTION_PATIENCE = 3  # an untried option is tried once there are so many trials for each option
SAME_EXPERIMENT = 0.2  # a trial that was moved less than this has used up its planned point too

# Rules

FACE_SHARE = 0.5  # of the random points that break a rule, this share is left on the nearest face;
WALK_SWEEPS = 4  # the others walk on from there, and move each parameter so many times
MENDING_STEPS = 4  # for each way to step, the most steps that mend a rounded point
PROOF_SECONDS = 5  # rules are accepted if it takes longer to prove them impossible

# What the models see

MOST_PENDING = 256  # the latest pending trials that a model is conditioned on


class Tail(NamedTuple):
    """Where the standard scaling starts to draw in bad results."""

    early: int  # this many first results are still scattered, and show the ordinary spread
    ordinary: float  # the tail starts this many typical heights above the best
    decades: tuple[float, float, float]  # the three worst over the fifth worst, if decades apart
    scattered: int | None = None  # fewer than `early`, where a search may have crowded those


TAIL = Tail(early=12, ordinary=4.0, decades=(5.0, 30.0, 100.0))

HUGE, LEAP_RATIO = 1e30, 1e15  # a result this large, and so many times the rest, means infinity
CLIFF_RATIO = 1e4  # so does a penalty above a gap of this many times the size of all below it,
RESULTS_BELOW_CLIFF = 3  # if this many different results lie there
MOST_PENALTIES, SAME_PENALTY = 2, 0.05  # each repeats to this share of its height, or stands alone;
DIVERGED_RATIO = 1e6  # results that differ more need this gap, and early results below it,
PENALTY_SPREAD = 10  # or a range of less than so many gaps

# The chain that asks carry. A sweep is the discrete moves and one NUTS transition.


class Budget(NamedTuple):
    """The work of an ask with up to `rows` rows, pending ones included."""

    rows: float
    draws: int
    tree_depth: int
    moves: int = 0  # proposals for each partition, in a sweep


PARTITION_BUDGETS = (  # for a model that samples a partition
    Budget(rows=160, draws=4, tree_depth=3, moves=10),
    Budget(rows=float("inf"), draws=3, tree_depth=3, moves=14),
)
LEAST_ROWS = 64  # unless learned, such a model is padded to so many, which saves a compilation
PLAIN_BUDGETS = (  # for any other
    Budget(rows=32, draws=16, tree_depth=4),
    Budget(rows=112, draws=8, tree_depth=4),
    Budget(rows=float("inf"), draws=4, tree_depth=4),
)
DEEPER_BELOW = 16  # with fewer results, a model without a partition gets trees one level deeper
WIDE_DRAWS, WIDE_BELOW = 96, 3  # so many draws with fewer results, where a few would mislead
POPULATION, POPULATION_MOVES = 384, 3  # a learned model's draws come from a tempered population,
POPULATION_ROWS, POPULATION_DRAWS = 16, 32  # up to so many results; and so many of it are used
WARM_UP_SWEEPS = 60  # for a new chain
MANY_RESULTS, WARM_UP_ROWS = 168, 112  # of more results than the first, it sees the second,
LAST_WARM_UP_SWEEPS = 6  # and then all in so many more
RESTART_FACTOR, RESTART_MARGIN = 2, 8  # a new chain once results exceed factor * seen + margin
MOST_BURN_IN = 12  # a sweep for each new result, up to this many, of which the last is a draw
STEP_SIZE_RATE = 0.4  # how fast the step size follows the acceptance rate between asks
MASS_RATE = 0.04  # the weight of each draw in the moving estimate of the mass matrix
EXTRA_BURN_IN = 4  # more sweeps if the latents hold the function, which every result then moves
LATENT_DRAWS = 16  # the least draws with a latent GP, where each is a whole function
INSIGHT_DRAWS, PRIOR_INSIGHT_DRAWS = 48, 480  # behind `predict` and the plots; with no result
INSIGHT_MOVES = 20  # in each of their sweeps
INSIGHT_POPULATION_MOVES = 30  # with as few moves as an ask has, they could miss a narrow mode
THOROUGH_DRAWS, THOROUGH_DEPTH, THOROUGH_WARM_UP = 400, 7, 150  # the same for a pointwise "y",
THOROUGH_ROWS = 112  # up to this many rows if it has a latent GP
# A study's full fit, if its model samples a partition and so has dear sweeps
PARTITION_FIT = {"num_warmup": 100, "num_moves": 10}

# The acquisition

LEARNED_EXPLORATION = 0.4  # a learned model starts with this share of the predictive's spread,
LEARNED_EXPLORATION_TRIALS = 25  # and gains one over this with each trial
NO_INCUMBENT_MARGIN = 20  # with no result, improve on a value this far above every mean
PATH_ANCHORS = 192  # Thompson sampling draws its function exactly at this many points,
PATH_REACH = (0.01, 30.0)  # moved this share of the way from the incumbent, capped at all of it

# Several objectives

EXACT_OBJECTIVES, MOST_BOXES = 4, 2000  # beyond either, hypervolume gives way to scalarisations,
SCALARISATIONS = 32  # so many in an ask
SCALING_KNOTS = 6  # a scaling's bends that the improvement follows, beside those at the front
REFERENCE_QUANTILE = 0.75  # an ask's reference lies beyond the front, and this share of results;
REFERENCE_RESULTS, REFERENCE_POINTS = 4, 32  # with fewer results, of so many predictions too
SHARPNESS = 10  # of the smooth maximum that other acquisitions see
LEAST_SPAN = 0.5  # there, an objective's best lies at least this many scores below the reference

# Fidelities

TOP_IN_DESIGN = 6  # one design point in so many repeats the one before it, at the top fidelity
MOST_LEVELS = 5  # of those listed, so many are weighed in an ask

# Asks while runs are being stopped

PER_REPEAT, RECENT_RUNS = 2, 12  # the design gets so many times the twins' share of so many runs,
MOST_DESIGN_SHARE = 0.8  # up to this share of the asks
FINISHED_WITHIN = 0.3  # an ask expects a run to finish if it is within so many scores of the best,
STOPPED_COST = 0.05  # and else to cost this share of a whole one

# Importance and headroom

IMPORTANCE_DRAWS, IMPORTANCE_PATHS = 16, 8  # of the chain; functions under each
IMPORTANCE_POINTS, LEAST_BASE_POINTS = 5120, 64  # predictions for a draw; for each parameter
HEADROOM_DRAWS, HEADROOM_SAMPLES = 12, 768  # of the chain, with a GP; of the optimum, in all
HEADROOM_SCATTER, HEADROOM_POINTS = 1024, 256  # points looked at; the most hopeful, drawn jointly,
HOPEFUL_DEVIATIONS = 3  # are those with the best bound at so many deviations
LEAST_RESULTS, RESULTS_PER_PARAMETER = 10, 4  # the headroom is not known with fewer than either,
LEAST_ELIGIBLE = 5  # nor with fewer that are feasible and at the top fidelity,
LEAST_COVERAGE = 0.75  # nor if fewer results than this lie in their leave-one-out 95% intervals

# Constraints and failures

LIMIT_DRAWS = 4  # draws of the GP of a constraint, or of failure
CONSTRAINT_CLIP = 2  # an unmeasurable constraint counts as this many times the largest measured
MOST_CLASSIFIED = 56  # a classifier sees this many good points at most, and as many bad ones
FAILURE_RADIUS = 0.7  # a failure rules out this much of the way to the nearest success
RECENT_TRIALS, RECENT_FAILURES = 4, 2  # so many failures among so many trials suggest an edge
EDGE_GAPS, EDGE_RADIUS = 3, 0.5  # then a ball may grow to this many gaps, and to this radius
BARRIER = 1e15  # the cost of entering a ball; it outweighs even the far tail of log-EI
PENDING_RADIUS = 0.05  # points this near a pending trial lose half of their worth

# Workers that ask at the same moment

LEAST_DISTANCE = 0.02  # two simultaneous suggestions nearer than this count as one
RETRIES = 2  # how often a suggestion is computed again because another worker was quicker

# The search

SCORE_ALL = 2048  # a finite space of at most this many points is scored whole
LOCAL_SHARE, LOCAL_REACH = 0.5, 0.1  # this share of an unlearned GP's asks stays so near the best,
LOCAL_FROM, LOCAL_THINNING = 4, 2  # given so many smooth numbers; it tries 1 / this of the points
INCUMBENTS = 5  # the best results, around which the search looks
RANDOM_POINTS, RANDOM_POINTS_ALONE = 128, 512  # scattered points; with no incumbent
NEARBY_POINTS = 128  # perturbations of the incumbents
RANDOM_STARTS, NEARBY_STARTS = 1, 2  # how many of each kind go on as starting points
PERTURBATION_LOG10 = (-2.5, -0.5)  # the range of a perturbation's log10 standard deviation
PERTURBED_NUMBERS = 12  # a perturbation moves about this many numbers,
PERTURBED_CHOICES = 0.3  # redraws this share of the choices,
LEAST_STEP = 0.7  # and has a standard deviation of at least this much of a parameter's step
POINTS_BY_GROUPS = (1024, 2048)  # in all: enough for each parameter alone, within these
AXIS_POINTS, GROUP_POINTS = 64, 128  # points tried for one parameter; for a larger group
STRATIFIED_SHARE = 0.75  # this share of them fills the group's box, and the rest stay near
SMOOTH_VALUES = 8  # a number with more values than this is refined by gradient
REFINED_STARTS = 2  # starting points that are refined
REFINE_EVALUATIONS, LINE_SEARCH_STEPS = 15, 6  # L-BFGS-B's budget
FIRST_STEP = 0.03  # the length of its first step
DIFFERENCE_STEP = 1e-5  # for the slopes, which come from finite differences
RETREAT_POINTS = 15  # if the end is not allowed, points on the way back
