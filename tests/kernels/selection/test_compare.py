import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from sweepengine.kernels.selection.compare import UNSAMPLED, count_clusters, rand_indices
from sweepengine.methods.labelings import Cells
from tests.samples import expanded


@given(st.integers(0, 2**32), st.integers(12, 60), st.sampled_from([3, 15, 40]))
def test_indices_and_counts_equal_those_of_the_expanded_labels(seed, n, n_groups):
    random = np.random.default_rng(seed)
    order = random.permutation(n).astype(np.int32)
    runs = Cells.from_labels(random.integers(-1, 5, (3, n)), order).labelings
    group = random.integers(-1, n_groups, (2, n)).astype(np.int32)
    group[:, :3] = UNSAMPLED
    arrays = runs.offset, runs.length, runs.label
    wanted = np.ones(len(runs), np.bool_)
    indices = rand_indices(runs.first, *arrays, np.array([0, n]), order, group, wanted)
    counts = count_clusters(*arrays, np.full(len(runs), 4), n)
    for number in range(len(runs)):
        labels = expanded(runs, number, order)
        expected = [adjusted_rand_score(row[3:], labels[3:]) for row in group]
        assert indices[:, number] == pytest.approx(expected)
        sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
        own = (sizes >= 4).sum(), (sizes < 4).sum(), (labels < 0).sum(), sizes.max()
        assert tuple(counts[:, number]) == own
