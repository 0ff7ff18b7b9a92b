"""Every tuned number in `learn` and `tune_learner`, by name.

Code reads them as `policy.NAME` when it runs, so a benchmark can change one and measure it. Those
marked "compiled" are read when JAX traces, so call `jax.clear_caches()` after changing one.

They decide what is learned, and none changes a model that was saved. The numbers that a saved model
depends on stand apart, as part of its format (see `docs/formats.md`). What a user may set has its
default in `TrainingSettings`, and guards against rounding belong to the lines that they guard.

Below, u is the unexplained share: that of a held-out task's variance which is left on its hidden
rows. A "ratio" is the u of an alternative over that of the choice so far.
"""

# The held-out tasks

LEAST_TASKS = 3  # with fewer tasks, none is held out
HOLD_OUT_ONE_IN, MOST_HELD_OUT = 4, 24  # otherwise one in so many, up to this many
LEAST_HELD_OUT_ROWS = 6  # a task with fewer distinct settings is never held out
MOST_HELD_OUT_ROWS = 96  # the rows of a held-out task that are used
HIDE_ONE_IN = 3  # one in so many of their settings is hidden, and predicted from the rest
MOST_UNEXPLAINED = 4.0  # one task's u counts as at most this
DROP_WORST_ONE_IN = 12  # the worst one in so many tasks is left out of u

# The scaling

POOLED_KNOTS = 257  # the history's pooled scaling is fitted to at most this many quantiles
POOLED_ORDINARY = 30  # a shared scaling is linear up to this many typical heights above the best
ALIKE_TASKS, ALIKE = 12, 0.35  # so many tasks share one if level and log spread vary by less
PILOT_STEPS = (1_600, 8_000)  # else short runs compare the scalings; later ones a close call
PILOT_UNEXPLAINED = 0.25  # the u that is assumed before the first of them
SHARED_RATIO = 0.5  # one scaling for all tasks must reach this ratio over ranks,
SHARED_CLOSE_FIT = 0.01  # or any ratio below 1 if its u is below this
SHARED_RETRY = 0.05  # if it loses with a u of at most this, the next pilot is run

# The length of training. Each is a whole run, since the learning rate has to fall to its end.

STEPS = (100, 400, 1_600, 8_000, 96_000)  # the lengths that are tried, outwards from the pilot's
LONGER_RATIO, LONGER_RATIO_IF_FEW = 0.8, 0.6  # a longer run must reach this ratio,
FEW_HELD_OUT = 8  # the second figure with fewer held-out tasks than this, where a gain may be luck
SHORTER_RATIO = 1.0  # a shorter run must reach this one
NO_RETRAINING_FROM = 100  # from this many tasks on, no last run adds the held-out ones
UNVALIDATED_SCALING, UNVALIDATED_STEPS = "ranks", 400  # used if no task is held out,
UNVALIDATED_UNEXPLAINED = 1.0  # with this for u

# The task vectors. Their length is the larger of two, each the least of its limits.

SHORT_VECTOR, TASKS_PER_SHORT_ENTRY = 6, 3  # up to this long, with so many tasks an entry
LONG_VECTOR, TASKS_PER_LONG_ENTRY = 12, 20  # or up to this long, with so many tasks an entry
ROWS_PER_LONG_ENTRY = 4  # and so many rows of the median task
EMBEDDING_NOISE, MOST_EMBEDDING_NOISE = 0.6, 0.4  # noise on them: min(this * sqrt(u), most)
REGULARISER_BASE, REGULARISER_SLOPE = 1e-4, 0.08  # the regulariser's weight is base + slope * u,
MOST_REGULARISER = 0.02  # up to this
BLUR, SHARP_BLUR = 1.0, 0.3  # the blur; a smaller one, which is tried before the longest run
SHARP_UNEXPLAINED, SHARP_RATIO = 0.1, 0.6  # if u is at most this, and kept if it reaches this ratio
FOCUS, FOCUS_UNEXPLAINED = 0.7, 0.01  # the focus on good rows, if u is below this; otherwise none

# A training run

BLOCK_STEPS = 50  # steps in one compiled call, between which the vectors are ranked again
TASK_SIZE_POWER = 0.5  # a task is drawn in proportion to its rows to this power
WARM_UP_STEPS = 30  # the learning rate rises linearly over this many steps
REGULARISER_RAMP = 0.1  # and the regulariser's weight over this share of the run
ADAM_B2 = 0.99  # the decay of Adam's second moment (compiled)
WEIGHT_GAIN = 2  # the initial weights have a variance of this over the layer's inputs
BIAS_SCALE, READOUT_SCALE = 0.5, 0.01  # the standard deviations of the initial biases and readout
ROWS_PER_HEAD = 32  # ABLR: the rows of one task in each marginal likelihood (compiled)
HEAD_RIDGE = 0.01  # the ridge of the fit whose errors set that likelihood's noise (compiled)
HEAD_LEAST_VARIANCE = 1e-5  # added to that noise's variance (compiled)

# Finding a held-out task's vector (all compiled)

GAUSS_NEWTON_STEPS = 16  # from the prior's mean
GAUSS_NEWTON_DAMPING, LONGEST_STEP = (
    0.7,
    1.0,
)  # the share of each that is taken; its greatest length
FEATURE_RIDGE = 0.01  # with no vector, the ridge of the head that is fitted instead, per feature

# Calibration: fitting the scales on which `Banner` centres its priors

CAUTIOUS_HEAD, CAUTIOUS_RESIDUAL, CAUTIOUS_NOISE = 0.2, 0.7, 0.1  # the scales before any evidence
CAUTIOUS_LENGTHSCALE = 0.3  # times sqrt(d)
HEAD_SPREAD, RESIDUAL_SPREAD = 1.5, 1.0  # the log deviations of the prior around those
LENGTHSCALE_SPREAD, NOISE_SPREAD = 0.7, 1.5
LOG_SCALE_RANGE = (-9, 2.5)  # how far a scale's logarithm may move from the cautious one's
LIKELIHOOD_WEIGHT = 0.25  # a task's rows are not independent evidence, so each counts this much
RESIDUAL_PER_ERROR = 2  # the residual is at most this many times the error on the hidden rows
FAILED_ROW_ERROR = 1.0  # in that error, a row whose prediction is NaN counts as this far off
CALIBRATION_EVALUATIONS = 50  # L-BFGS-B's budget

# The past tasks' own surfaces

SURFACE_UNEXPLAINED = 0.05  # they are tried if u is above this,
SURFACE_RATIO = 1.25  # and kept unless their ratio is above this: an ensemble is the safer guess
SURFACE_TASKS, SURFACE_ROWS = 128, 256  # the largest tasks that are fitted; rows of each
SURFACE_POINTS, SURFACE_DEVIATIONS = 512, 24  # bumps; ways in which the tasks differ
SURFACE_STEPS, SURFACE_PRIOR_TASKS = 4, 2  # steps of EM; tasks that the plain kernel counts as
KERNEL_TASKS, KERNEL_ROWS = 16, 64  # that kernel is fitted to so many tasks, and rows of each
MOST_NOISE = 0.1  # with them, typical noise beyond this goes to the residual; see `calibration.py`

# Inherited groups

ADDITIVE_PARAMETERS = 3  # an additive residual is tried with at least this many parameters,
ADDITIVE_ROWS_PER_PARAMETER = 3  # more than so many rows for each in the median task,
ADDITIVE_UNEXPLAINED = 0.4  # and a u above this
ADDITIVE_RATIO = 0.7  # it is kept if it reaches this ratio
AFFINITY_TASKS, AFFINITY_ROWS = 10, 112  # the largest tasks that the chain visits; rows of each
AFFINITY_DRAWS, AFFINITY_BURN_IN = 16, 8  # draws on each task; how many of them are discarded
AFFINITY_PSEUDOCOUNT = 0.1  # tasks imagined for, and as many against, each pair's sharing a group
AFFINITY_POWER = 0.5  # the log odds are multiplied by the number of tasks to this power,
MOST_AFFINITY = 8  # and clipped at this size

# `tune_learner`. The range of each setting stands beside its name, in `tuning.py`.

FIDELITIES = (1, 2, 4, 8, 16, 32)  # Hyperband's rungs, as parts of the last, of tasks and epochs
REDUCTION_FACTOR = 2  # one in so many settings goes on to the next rung
SHOWN_ROWS = (1, 2, 4, 8, 16, 1, 2, 4, 8, 16)  # rows shown of each held-out task that is scored
SCORING_DRAWS = 16  # posterior draws on each
