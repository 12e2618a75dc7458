import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import sweepengine as se
from sweepengine.query.cells.labelings import rescore_labelings

USABLE = ["spiky", "regimes", "calm*", "calm2", "blobs"]


def labels_of(result, name, cell):
    labels = result.labels(name, **cell[["method", "eps", "min_samples", "k"]])
    return labels[labels != -2]


@pytest.mark.parametrize("name", ["spiky", "regimes", "blobs"])
def test_top_groups_the_cells_as_a_naive_search_does(result, name):
    cells, expected = result.top(name, 99, distinct=False), []
    for _, cell in cells.iterrows():
        own = labels_of(result, name, cell)
        for group in expected:
            is_alike = cell.n_clusters == 1 or adjusted_rand_score(group[1], own) >= 0.9
            if group[0].n_clusters == cell.n_clusters and is_alike:
                group[2] += 1
                break
        else:
            expected.append([cell, own, 1])
    top = result.top(name, 99)
    assert top.auto.tolist() == [cell.auto for cell, _, _ in expected]
    assert top.n_cells.tolist() == [count for _, _, count in expected]
    assert top.share.tolist() == [count / 16 for _, _, count in expected]
    assert len(top) < len(cells)


@pytest.mark.parametrize("size", [2, 30, 80])
def test_min_size_leaves_the_cells_whose_clusters_all_have_it(result, size):
    cells = result.top("blobs", 99, distinct=False)
    each = (labels_of(result, "blobs", cell) for _, cell in cells.iterrows())
    kept = [np.bincount(labels[labels >= 0]).min() >= size for labels in each]
    assert result.top("blobs", 99, distinct=False, min_size=size).auto.tolist() == [
        *cells.auto[kept]
    ]


def test_the_scores_of_many_series_are_those_of_each(result):
    each = [result.scores(name).assign(series=name) for name in USABLE]
    together = result.scores()
    pd.testing.assert_frame_equal(together, pd.concat(each, ignore_index=True)[together.columns])
    assert pd.concat(result.stream("scores")).auto.tolist() == together.auto.tolist()
    assert result.scores(["flat"]).empty


def test_auto_from_the_stored_labels_equals_the_sweeps(data):
    """That is how series from a store of format 1 get theirs."""
    result = se.sweep(data, detrend="linear", windows=(), progress=False)
    store, positions = result.snapshot(), np.array([0, 1, 3, 4])
    for name, method in store.manifest.methods.items():
        scores, structure = zip(*rescore_labelings(store, method, positions, "auto"), strict=True)
        stored = store.column(name, "auto", positions).reshape(len(positions), -1)
        np.testing.assert_array_equal(scores, stored)
        assert list(structure) == store.column(name, "structure", positions).tolist()
