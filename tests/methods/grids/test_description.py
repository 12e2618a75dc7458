"""An upgrade of Python or of a library is not a change of settings; an edit by the user is."""

import platform
from functools import partial

import pytest
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline

from sweepengine.methods.grids.description import describe, is_equivalent


class FirstRelease(BaseEstimator):
    def __init__(self, radius=1.0, solver="slow", removed=0):
        self.radius, self.solver, self.removed = radius, solver, removed


class SecondRelease(BaseEstimator):
    def __init__(self, radius=1.0, solver="fast", added=0):
        self.radius, self.solver, self.added = radius, solver, added


FirstRelease.__name__ = SecondRelease.__name__ = "Clusterer"


@pytest.mark.parametrize(
    ("stored", "current", "expected"),
    [
        ({}, {}, True),
        ({"radius": 2}, {"radius": 2}, True),
        ({"solver": "slow"}, {"solver": "slow"}, True),
        ({"solver": "fast"}, {"solver": "fast"}, True),
        ({"radius": 2}, {}, False),
        ({}, {"radius": 2}, False),
        ({}, {"radius": 1}, False),
        ({}, {"added": 1}, False),
    ],
)
def test_estimators_are_compared_by_the_parameters_that_were_set(stored, current, expected):
    before = describe(make_pipeline(FirstRelease(**stored)))
    after = describe(make_pipeline(SecondRelease(**current)))
    assert is_equivalent(before, after) == expected


def test_another_class_is_a_change():
    assert not is_equivalent(describe(FirstRelease()), describe(KMeans()))


@pytest.mark.parametrize(("solver", "expected"), [("warn", True), (None, True), ("exact", False)])
def test_a_format_2_estimator_may_hold_a_placeholder_default(solver, expected):
    stored = {"class": "Clusterer", "parameters": {"radius": 1.0, "solver": solver}}
    assert is_equivalent(stored, describe(SecondRelease())) == expected


def make_addition(offset):
    return lambda values: values + offset


def make_subtraction(offset):
    return lambda values: values - offset


@pytest.mark.parametrize("wrap", [lambda function: function, partial])
@pytest.mark.parametrize("is_upgraded", [False, True])
def test_functions_differ_by_code_and_captured_values_only(monkeypatch, wrap, is_upgraded):
    with monkeypatch.context() as patch:
        stored_function = make_addition(1)
        if is_upgraded:
            patch.setattr(platform, "python_version", lambda: "3.14.0")
            code = stored_function.__code__
            stored_function.__code__ = code.replace(co_consts=(*code.co_consts, "other compiler"))
        stored = describe(wrap(stored_function))
    assert is_equivalent(stored, describe(wrap(make_addition(1))))
    assert not is_equivalent(stored, describe(wrap(make_addition(2))))
    assert not is_equivalent(stored, describe(wrap(make_subtraction(1))))
