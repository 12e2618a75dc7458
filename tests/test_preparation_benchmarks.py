import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs

from benchmarks import preparation


def test_pipelines_transfer_between_halves_of_separate_groups(tmp_path):
    points, truth = make_blobs(300, centers=[[0, 0], [30, 0], [60, 30]], random_state=0)
    for name in ("clusterings", "uci", "nab"):
        (tmp_path / name).mkdir()
        np.savez(tmp_path / name / "blobs.npz", X=points, truth=truth[None] + 1)
    pd.DataFrame({"value": points[:, 0]}).to_csv(tmp_path / "nab" / "levels.csv")
    *scores, counts = dict(preparation.measure_transfer(tmp_path)).values()
    assert all(float(ari) > 0.95 for pair in scores for ari in pair.split(","))
    assert counts == "3 of 3 splits"
