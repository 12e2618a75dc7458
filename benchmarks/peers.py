"""Faulty hosts found among generated fleets by `peers=True`, beside scikit-learn's detectors."""

from collections.abc import Callable

import click
import numpy as np
from scipy.signal import lfilter
from sklearn.ensemble import IsolationForest
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import LocalOutlierFactor

from benchmarks.tables import Random, show
from sweepengine.arrays import Bools, Floats, Int64s
from sweepengine.methods.outliers.peer_score import peer_scores
from sweepengine.methods.prepare.peer_groups import assign_peer_groups, standardize_rows

FAULTS = ["dead", "stuck", "spiking", "shifted", "noisy", "drifting", "dying"]
# Hosts, steps, steps to a day, and how the fleet differs from the plain one.
FLEETS = {
    "plain": (200, 2016, 288, ""),
    "noise in proportion": (200, 2016, 288, "proportional"),
    "red noise": (200, 1008, 144, "red"),
    "own phases and offsets": (200, 1008, 144, "phases"),
    "counts": (200, 672, 96, "counts"),
    "heavy-tailed noise": (200, 672, 96, "heavy"),
    "flat and bursty roles": (200, 672, 96, "shapeless"),
    "uneven roles": (300, 336, 48, "uneven"),
    "40 hosts": (40, 672, 96, ""),
    "one day": (120, 96, 96, ""),
    "2,000 hosts": (2000, 336, 48, "proportional"),
}


def role_curves(days: Floats, rng: Random, kind: str) -> Floats:
    hour, weekday = days % 1 * 24, days % 7 < 5
    curves = [
        40 + 20 * np.sin(2 * np.pi * (days + rng.random())),
        20 + 35 * ((hour > 9) & (hour < 17) & weekday),
        15 + 50 * np.exp(-((hour - rng.uniform(2, 5)) ** 2) / 2),
        60 + 8 * np.sin(4 * np.pi * days) + 6 * (days * 3 % 1),
    ]
    if kind == "shapeless":
        curves[2:] = np.full(len(days), 12.0), np.full(len(days), 70.0)
    return np.array(curves)


def draw_fleet(rng: Random, name: str, faulty: bool = True) -> tuple[Floats, Int64s]:
    """Hosts × steps, with a fault of each kind in the first hosts, and each host's role."""
    n_hosts, n_steps, day, kind = FLEETS[name]
    shares = [0.6, 0.25, 0.1, 0.05] if kind == "uneven" else [0.25] * 4
    roles = rng.permutation(np.repeat(range(4), np.rint(np.multiply(shares, n_hosts)).astype(int)))
    if roles[3] > 1:  # a host without a cycle cannot be shifted in time
        other = np.flatnonzero(roles < 2)[-1]
        roles[[3, other]] = roles[[other, 3]]
    signal = role_curves(np.arange(n_steps) / day, rng, kind)[roles]
    signal *= rng.lognormal(0, 0.25, (n_hosts, 1))
    noise = 2 * (
        rng.standard_t(4, signal.shape) if kind == "heavy" else rng.normal(size=signal.shape)
    )
    if kind == "proportional":
        noise *= signal / 30
    elif kind == "red":
        noise = lfilter([0.5], [1, -0.9], noise)
    elif kind == "phases":
        signal = np.array([np.roll(one, round(rng.normal(0, day / 72))) for one in signal])
        signal += rng.normal(0, 4, (n_hosts, 1))
        noise *= rng.lognormal(0, 0.15, (n_hosts, 1))
    elif kind == "counts":
        noise = rng.poisson(signal) - signal
    elif kind == "shapeless":
        noise += (
            (roles == 2)[:, None]
            * (rng.random(signal.shape) < 0.03)
            * rng.exponential(15, signal.shape)
        )
    hosts, level, late = signal + noise, signal.mean(axis=1), np.linspace(0, 1, n_steps)
    if faulty:
        hosts[0] = 0
        hosts[1, n_steps // 2 :] = hosts[1, n_steps // 2]
        hosts[2, rng.choice(n_steps, n_steps // 200 + 2)] += 15 * noise[2].std()
        hosts[3] = np.roll(hosts[3], day // 6)
        hosts[4] += 3 * noise[4]
        hosts[5] += 0.6 * level[5] * late
        hosts[6] *= np.clip(4 * (1 - late), 0, 1)
    return hosts, roles


DETECTORS: dict[str, Callable[[Floats], Bools]] = {
    "sweepengine": lambda hosts: peer_scores(hosts) > 1,
    "LOF": lambda hosts: LocalOutlierFactor().fit_predict(hosts) < 0,
    "LOF on shapes": lambda hosts: LocalOutlierFactor().fit_predict(standardize_rows(hosts)) < 0,
    "Isolation Forest": lambda hosts: IsolationForest(random_state=0).fit_predict(hosts) < 0,
}


@click.command(help=__doc__)
@click.option("--fleets", default=10, help="Fleets of each kind.")
@click.option("--seed", default=0)
def main(fleets: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    show("found of 7, false", *DETECTORS, "false when healthy", "ARI of the groups")
    for name in FLEETS:
        counts, healthy, agreement = [], [], []
        for _ in range(fleets):
            hosts, roles = draw_fleet(rng, name)
            flags = [detect(hosts) for detect in DETECTORS.values()]
            counts.append([(one[:7].sum(), one[7:].sum()) for one in flags])
            agreement.append(adjusted_rand_score(roles[7:], assign_peer_groups(hosts)[7:]))
            healthy.append((peer_scores(draw_fleet(rng, name, faulty=False)[0]) > 1).sum())
        cells = [f"{found:.1f}, {false:.1f}" for found, false in np.mean(counts, axis=0)]
        show(name, *cells, f"{np.mean(healthy):.1f}", f"{np.mean(agreement):.2f}")


if __name__ == "__main__":
    main()
