import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import adjusted_rand_score

import sweepengine as se
from benchmarks.peers import FAULTS, draw_fleet
from sweepengine.methods.outliers.peer_score import peer_scores
from sweepengine.methods.prepare.peer_groups import assign_peer_groups

FLEETS = ["red noise", "counts", "flat and bursty roles", "uneven roles", "40 hosts", "one day"]


@pytest.fixture
def rng():
    return np.random.default_rng(11)


@pytest.mark.parametrize("fleet", FLEETS)
def test_faulty_hosts_are_found_among_roles_of_varying_level(rng, fleet):
    hosts, roles = draw_fleet(rng, fleet)
    flagged, n_faulty = peer_scores(hosts) > 1, len(FAULTS)
    assert flagged[0]
    assert flagged[:n_faulty].sum() >= 6
    assert flagged[n_faulty:].sum() <= 2
    assert adjusted_rand_score(roles[n_faulty:], assign_peer_groups(hosts)[n_faulty:]) > 0.95


@pytest.mark.parametrize("fleet", FLEETS)
def test_a_healthy_fleet_has_hardly_a_flag(rng, fleet):
    assert (peer_scores(draw_fleet(rng, fleet, faulty=False)[0]) > 1).sum() <= 2


@pytest.mark.parametrize("n", [5, 10, 600])
def test_the_odd_series_of_one_group_is_the_only_one_flagged(rng, n):
    time = np.arange(1000) / 20
    hosts = np.sin(time) * rng.normal(1, 0.1, (n, 1)) + rng.normal(0, 0.3, (n, len(time)))
    hosts[4] += np.sin(time + 1) - np.sin(time)
    assert np.flatnonzero(peer_scores(hosts) > 1).tolist() == [4]


def test_a_row_of_nan_has_no_group_and_no_score(rng):
    hosts = rng.normal(size=(20, 50))
    hosts[3] = np.nan
    assert np.flatnonzero(np.isnan(peer_scores(hosts))).tolist() == [3]
    assert assign_peer_groups(hosts)[3] == -2


NUMBERS = st.sampled_from([0, 0, 1, 2, 1e-30, -1e30]) | st.floats(-9, 9, width=32)


@given(arrays(float, st.tuples(st.integers(3, 20), st.integers(1, 30)), elements=NUMBERS))
def test_every_series_has_a_storable_score(hosts):
    assert np.isfinite(peer_scores(hosts).astype(np.float32)).all()


def test_a_sweep_names_the_faulty_hosts_and_their_groups_although_clocks_differ(rng):
    hosts, roles = draw_fleet(rng, "one day")
    time = pd.date_range("2024-01-01", periods=hosts.shape[1], freq="15min")
    late = pd.to_timedelta(rng.integers(0, 40, len(hosts)), unit="s")
    data = {f"h{at}": pd.Series(values, time + late[at]) for at, values in enumerate(hosts)}
    result = se.sweep(data, se.KMeansGrid(k=[4]), peers=True, progress=False)
    found = result.outliers()
    assert found.name.tolist() == [f"h{at}" for at in np.flatnonzero(peer_scores(hosts) > 1)]
    assert adjusted_rand_score(roles[7:], result.points().group[7:]) > 0.95
