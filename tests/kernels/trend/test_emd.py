import numpy as np
import pytest
from PyEMD import EMD

from sweepengine.kernels.trend.emd import extract_smoothest_mode

SERIES = {
    "noise": lambda rng, n: rng.normal(size=n),
    "walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "heavy tails": lambda rng, n: rng.standard_cauchy(n),
    "level shift": lambda rng, n: rng.normal(size=n) + 20 * (np.arange(n) > n / 3),
    "one wave": lambda rng, n: np.sin(np.arange(n) / rng.uniform(1, 20)),
    "two waves": lambda rng, n: np.sin(np.arange(n) / rng.uniform(1, 30, (2, 1))).sum(axis=0),
    "flat turns": lambda rng, n: rng.normal(size=n).repeat(np.r_[1, 1, rng.integers(1, 5, n - 2)]),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", SERIES)
def test_the_smoothest_mode_equals_that_of_emd_signal(kind):
    rng = np.random.default_rng(0)
    for n in np.geomspace(8, 2048, 25).astype(int):
        values = SERIES[kind](rng, n)
        values /= values.std()
        modes = EMD().emd(values)
        expected = modes[-1] if len(modes) > 1 else 0.0
        np.testing.assert_allclose(
            extract_smoothest_mode(values), expected, atol=1e-9, err_msg=f"{n=}"
        )


@pytest.mark.parametrize("values", [np.zeros(20), np.arange(20.0), np.tile([1.0, -1.0], 10)])
def test_a_series_of_one_part_has_no_smoother_one(values):
    assert not extract_smoothest_mode(values).any()
