"""Sizes beyond which we refuse at once, instead of running out of time or memory later."""

MAX_PARAMETERS = 200
MAX_COLUMNS = 2_000  # a number is one column, and a Choice one for each option
MAX_OBJECTIVES = 12
MAX_CONSTRAINTS = 100  # outcome constraints, each of which has a model of its own
MAX_TRIALS = 20_000
MAX_CURVE_POINTS = 10_000  # of one trial
MAX_RULES, MAX_RULE_LENGTH = 1_000, 20_000  # the second in characters
MAX_COMPARISONS = 10_000  # in the logic of all the rules
MAX_RULE_DEPTH = 32  # of and, or and not inside each other
MAX_DESCRIPTORS, MAX_DESCRIPTOR_CELLS = 20_000, 5_000_000  # of one Choice
MAX_INFO_NAMES, MAX_INFO_SIZE, MAX_INFO_DEPTH = 1_000, 1_000_000, 32  # of one trial
MAX_POOL_ROWS = 200_000
MAX_FILE_BYTES = 500_000_000  # after decompression


def check_limit(count: int, limit: int, what: str) -> None:
    """Raise if there are more than `limit` of `what`."""
    if count > limit:
        raise ValueError(f"There are {count:,} {what}, and the limit is {limit:,}.")
