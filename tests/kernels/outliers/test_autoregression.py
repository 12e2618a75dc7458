import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sweepengine.kernels.outliers.autoregression import compute_gram_matrices, predict_readings


def test_products_and_predictions_equal_those_of_a_design_matrix():
    rng = np.random.default_rng(0)
    values, coefficients, bounds = (
        rng.normal(size=600),
        rng.normal(size=(1, 2, 4)),
        np.array([0, 600]),
    )
    windows = sliding_window_view(np.pad(values, 12, "edge"), 25)
    before, after = (
        np.column_stack([lags[:, 1], lags[:, 2], lags[:, 3:5].mean(1), lags[:, 5:].mean(1), values])
        for lags in (windows[:, 12::-1], windows[:, 12:])
    )
    designs = np.stack([before, after, (before + after) / 2])
    grams = designs[:, 12:-12].swapaxes(1, 2) @ designs[:, 12:-12]
    expected = np.triu([grams[0] + grams[1], grams[2]])
    np.testing.assert_allclose(compute_gram_matrices(values, bounds)[0], expected)
    expected = (designs[..., :4] * coefficients[0, [0, 0, 1], None]).sum(axis=2)
    np.testing.assert_allclose(predict_readings(values, bounds, coefficients), expected)
