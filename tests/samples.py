"""Small inputs, and a comparison of whole stores, for the tests of runs."""

import os
import time
from unittest import mock

import numpy as np
import pytest
import xarray as xr
from sklearn.base import BaseEstimator

import sweepengine as se
from sweepengine.engine.execute.dispatch import Dispatcher


def small_grids():
    return [se.DBSCANGrid(eps=[0.1, 0.3, 1.0], min_samples=[2, 5]), se.KMeansGrid(k=[2, 3])]


def noisy_series(count, length=40, first=0):
    return {
        f"s{number}": np.random.default_rng(number).normal(size=length + number % 7)
        for number in range(first, first + count)
    }


def plan_only(data, *arguments, **keywords):
    """Start a sweep and interrupt it before any task, so that its new series stay pending."""
    interrupted = mock.patch.object(Dispatcher, "run", side_effect=KeyboardInterrupt)
    with interrupted, pytest.raises(KeyboardInterrupt):
        se.sweep(data, *arguments, **keywords)


def loaded(store):
    return xr.open_zarr(store, chunks=None).load()


def assert_same_store(one, other):
    """Identical arrays, except those that say which run found what."""
    history = ["swept_run", "earlier_alarm_score", "earlier_run", "earlier_gap_run"]
    datasets = (loaded(store).drop_vars(history, errors="ignore") for store in (one, other))
    xr.testing.assert_identical(*datasets)


def assert_same_results(one, other):
    """Equal answers, wherever in its store each series lies."""
    assert sorted(one.series) == sorted(other.series)
    first, second = (r.best().sort_values("series", ignore_index=True) for r in (one, other))
    assert first.equals(second)
    swept = first.series[first.method.notna() & (first.method != "")].tolist()
    for name in {swept[0], *swept[:: len(swept) // 4 + 1], swept[-1]}:
        assert one.points(name).equals(other.points(name))
        for method in one.methods:
            assert one.scores(name, method=method).equals(other.scores(name, method=method))


class Halves(BaseEstimator):
    """Splits at the median, and misbehaves as told on a series of exactly `length` points."""

    def __init__(self, fault="none", length=0, pause=0.0):
        self.fault, self.length, self.pause = fault, length, pause

    def fit_predict(self, points):
        time.sleep(self.pause)
        if len(points) == self.length and self.fault == "exit":
            os._exit(1)
        if len(points) == self.length and self.fault == "raise":
            raise RuntimeError("cannot fit this one")
        return (points[:, 0] > np.median(points[:, 0])).astype(int)


def expanded(labelings, number, order):
    """One labeling as a label per point, in input order."""
    length, label = labelings.runs(number)
    labels = np.empty(len(order), np.int32)
    labels[order] = np.repeat(label, length)
    return labels
