"""Runs a test over a matrix of options: every pair of values by default, and every combination with --whole-matrix."""

from itertools import combinations, product

import pytest


def cases(options, whole):
    every = [dict(zip(options, values)) for values in product(*options.values())]
    if whole:
        return every

    def pairs(case):
        return set(combinations(case.items(), 2))

    chosen, missing = [], set().union(*map(pairs, every))
    while missing:
        chosen.append(max(every, key=lambda case: len(pairs(case) & missing)))
        missing -= pairs(chosen[-1])
    return chosen


def thorough(*values):
    """These cases of `parametrize`, for --whole-matrix and `verify` alone."""
    return [pytest.param(*each if isinstance(each, tuple) else [each], marks=pytest.mark.thorough) for each in values]
