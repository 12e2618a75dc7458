import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata, zscore
from sklearn.preprocessing import minmax_scale

from sweepengine.errors import InputError
from sweepengine.methods.prepare.preparation import (
    Group,
    Preparation,
    expand_preparations,
    prepare,
)
from sweepengine.series import Series

ORACLES = {
    "log": np.log,
    "rank": lambda values: (rankdata(values, axis=0) - 1) / (len(values) - 1),
    "minmax": minmax_scale,
}


@given(st.integers(0, 10_000), st.sampled_from(list(ORACLES)), st.integers(1, 3), st.booleans())
def test_a_batch_equals_the_oracle_of_each_series(seed, transform, feature_count, standardize):
    random = np.random.default_rng(seed)
    tables = [
        random.integers(1, 30, (random.integers(12, 60), feature_count)).astype(float)
        for _ in range(3)
    ]
    group = Group(
        [Series("", table) for table in tables], Preparation(standardize, None, transform)
    )
    for table, points in zip(tables, group.batch, strict=True):
        expected = ORACLES[transform](table)
        np.testing.assert_allclose(
            points, zscore(expected) if standardize else expected, atol=1e-12
        )


@pytest.mark.parametrize("transform", ORACLES)
def test_new_values_equal_to_the_fitted_ones_give_the_same_points(transform):
    values = np.random.default_rng(0).integers(1, 20, (50, 3)).astype(float)
    values[:, 2] = 7
    prepared = prepare(Series("", values), Preparation(transform=transform))
    np.testing.assert_allclose(prepared.prepare_new_values(values), prepared.points, atol=1e-12)
    assert not prepared.points[:, 2].any()


def test_the_transform_follows_the_detrend():
    values = (np.arange(100) + np.random.default_rng(0).normal(size=100) + 10)[:, None]
    residuals = prepare(Series("", values), Preparation(False, "linear")).points
    ranks = prepare(Series("", values), Preparation(False, "linear", "rank")).points
    np.testing.assert_allclose(ranks, ORACLES["rank"](residuals))
    skipped = prepare(Series("", values), Preparation(False, "linear", "log"))
    assert "positive detrended values" in skipped.reason


def test_log_skips_only_the_series_with_a_non_positive_value():
    columns = [[1, 2, 0, 4], [1, np.nan, 3, 9], [5, 5, 5, 5], [3, -2, 1, 1]]
    series = [Series("", np.array(column, float)[:, None]) for column in columns]
    group = Group(series, Preparation(False, transform="log"))
    assert {index: unusable.status for index, unusable in group.unusable.items()} == {
        0: "skipped",
        2: "constant",
        3: "skipped",
    }
    assert group.unusable[3].reason == "log needs positive values, but the minimum is -2"
    np.testing.assert_allclose(group.batch.values[:, 0], np.log([1, 3, 9]))


def test_variants_share_a_trend():
    values = np.random.default_rng(0).normal(size=(40, 1))
    group = Group([Series("", values)], Preparation())
    detrended = group.get_variant(Preparation(detrend="linear"))
    assert group.get_variant(Preparation(False, "linear", "rank")).trend is detrended.trend


def test_lists_expand_to_their_distinct_combinations():
    preparations, axis_names = expand_preparations(
        detrend=["none", None, "Linear"], transform="Min-Max", standardize=(False,)
    )
    assert preparations == (
        Preparation(False, None, "minmax"),
        Preparation(False, "linear", "minmax"),
    )
    assert axis_names == ("detrend", "standardize")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"transform": ["sqrt"]}, "Unknown transform 'sqrt'"),
        ({"detrend": []}, "`detrend` is an empty list"),
        ({"standardize": ["no"]}, "`standardize` must be True or False"),
    ],
)
def test_invalid_settings_are_refused(setting, message):
    with pytest.raises(InputError, match=message):
        expand_preparations(**{"detrend": None, "transform": None, "standardize": True} | setting)
