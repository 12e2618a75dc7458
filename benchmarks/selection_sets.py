"""Generated point sets with known clusters, and some without any, to judge the selector on."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from sklearn.datasets import (
    load_breast_cancer,
    load_digits,
    load_iris,
    load_wine,
    make_circles,
    make_moons,
)
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from sweepengine.arrays import Array, Floats

Random = np.random.Generator


class LabelledSet(NamedTuple):
    name: str
    points: Floats
    truth: Array  # a row per accepted partition; 0 is noise

    def compute_ari(self, labels: Array) -> float:
        """The adjusted Rand index against the accepted partition that suits the labels best."""
        return max(float(adjusted_rand_score(row, labels)) for row in self.truth)


def load_public_sets(directory: Path) -> Iterator[LabelledSet]:
    for path in sorted(directory.glob("*.npz")):
        with np.load(path) as stored:
            yield LabelledSet(path.stem, stored["X"].astype(np.float64), stored["truth"])


def load_bundled_sets() -> Iterator[LabelledSet]:
    """Yield scikit-learn's real tables."""
    loaders = {"digits": load_digits, "wine": load_wine, "iris": load_iris}
    for name, load in (loaders | {"wdbc": load_breast_cancer}).items():
        points, classes = load(return_X_y=True)
        yield LabelledSet(name, points, classes[None] + 1)


def generate_sets(seed: int, per_family: int) -> Iterator[LabelledSet]:
    for repeat in range(per_family):
        for family_index, (name, family) in enumerate(FAMILIES.items()):
            groups = family(np.random.default_rng([seed, repeat, family_index]))
            truth = np.repeat(np.arange(len(groups)), list(map(len, groups)))
            yield LabelledSet(f"{name} {repeat}", np.concatenate(groups), truth[None] + 1)


def make_unclustered_points(random: Random, kind: str, n_points: int, n_features: int) -> Floats:
    shape = n_points, n_features
    if kind == "uniform":
        return random.random(shape)
    if kind == "lognormal":
        return random.lognormal(0, random.uniform(0.4, 1), shape)
    values = random.normal(size=shape)
    if kind in ("correlated", "correlated lognormal", "heavy-tailed"):
        decay = np.arange(1, n_features + 1)[:, None] ** -random.random()
        values = scale(values @ (decay * random.normal(size=(n_features, n_features))))
        if kind == "heavy-tailed":
            return values / np.sqrt(random.chisquare(5, (n_points, 1)))
        return values if kind == "correlated" else np.exp(0.6 * values)
    step = random.choice([0.01, 0.1, 0.5, 1])
    return np.round(values / step) * step if kind == "rounded" else values


def make_regimes(random: Random, count: int) -> Floats:
    """One feature at `count` levels 7 to 15 deviations apart, rounded, with up to four spikes."""
    levels = np.cumsum(random.uniform(7, 15, count))
    shares = random.dirichlet(np.full(count, 5.0))
    values = random.normal(random.choice(levels, random.integers(200, 1500), p=shares))
    spikes = random.choice(len(values), random.integers(1, 5), replace=False)
    beyond = random.uniform(10, 60, len(spikes))
    upward = random.random(len(spikes)) < 0.5
    values[spikes] = np.where(upward, levels[-1] + beyond, levels[0] - beyond)
    step = random.choice([0.01, 0.1, 0.5, 1])
    return np.asarray(np.round(values / step) * step)


def add_outliers(random: Random, points: Floats) -> Floats:
    """The points, and then one to five more that lie 5 to 20 deviations from their mean."""
    directions = random.normal(size=(random.integers(1, 6), points.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    distances = random.uniform(5, 20, (len(directions), 1))
    return np.concatenate([points, points.mean(0) + points.std(0) * directions * distances])


def _draw_centers(random: Random, count: int, n_features: int, separation: float) -> Floats:
    """Random centers, each `separation` to 1.5 times that from its nearest."""
    centres = np.zeros((1, n_features))
    while len(centres) < count:
        step = random.normal(size=n_features)
        step *= separation * random.uniform(1, 1.5) / np.linalg.norm(step)
        new = random.choice(centres) + step
        if np.linalg.norm(centres - new, axis=1).min() >= separation:
            centres = np.vstack([centres, new])
    return centres


def _make_blobs(random: Random, count: int, n_features: int, separation: float) -> list[Floats]:
    size = random.integers(40, 250) if count < 10 else random.integers(15, 80)
    centres = _draw_centers(random, count, n_features, separation)
    return [random.normal(centre, 1, (size, n_features)) for centre in centres]


def _make_uneven_blobs(random: Random) -> list[Floats]:
    return [
        random.normal(centre, random.uniform(0.4, 1.5), (int(25 * 30 ** random.random()), 2))
        for centre in _draw_centers(random, random.integers(3, 7), 2, 8)
    ]


def _make_sheared_blobs(random: Random) -> list[Floats]:
    shear = np.array([[1, random.uniform(0.5, 0.8)], [random.uniform(0.3, 0.7), 1]])
    return [blob @ shear for blob in _make_blobs(random, random.integers(2, 6), 2, 7)]


def _make_two_shapes(random: Random, make: Callable[..., Array], **options: float) -> list[Floats]:
    size, seed = int(random.integers(250, 1200)), int(random.integers(2**31))
    points, labels = make(size, random_state=seed, **options)
    return [points[labels == label] for label in (0, 1)]


def _make_spirals(random: Random) -> list[Floats]:
    count, arms = random.integers(2, 4), []
    for arm in range(count):
        radius = np.sqrt(random.uniform(0.1, 1, random.integers(250, 500)))
        position = radius * np.exp(2j * np.pi * (1.2 * radius + arm / count))
        arms.append(random.normal(np.c_[position.real, position.imag], 0.02))
    return arms


def _make_boxes(random: Random) -> list[Floats]:
    widths = random.uniform(0.5, 2, random.integers(2, 6))
    starts = np.cumsum(widths + random.uniform(0.4, 0.8)) - widths
    return [
        random.uniform((start, 0), (start + width, 4), (int(width * random.integers(120, 300)), 2))
        for start, width in zip(starts, widths, strict=True)
    ]


def _add_background_noise(random: Random, groups: list[Floats]) -> list[Floats]:
    points = np.concatenate(groups)
    count = int(len(points) * random.uniform(0.05, 0.25))
    margin = 0.1 * np.ptp(points, axis=0)
    return [*groups, random.uniform(points.min(0) - margin, points.max(0) + margin, (count, 2))]


def _make_shape(random: Random, size: int) -> Floats:
    """A blob, disc, bar or arc about the origin, turned at random."""
    kind, along = random.integers(4), random.random(size)
    if kind == 0:
        position = random.normal(0, 0.35, size) + 1j * random.normal(
            0, random.uniform(0.2, 0.4), size
        )
    elif kind == 1:
        position = (
            np.sqrt(along) * np.exp(2j * np.pi * random.random(size)) * random.uniform(0.4, 1)
        )
    elif kind == 2:
        position = 3 * (along - 0.5) + 1j * random.normal(0, random.uniform(0.03, 0.12), size)
    else:
        position = random.normal(1.2, 0.07, size) * np.exp(1j * along * random.uniform(2.5, 6.3))
    position = position * np.exp(2j * np.pi * random.random())
    return np.c_[position.real, position.imag]


def _make_mixed_shapes(random: Random) -> list[Floats]:
    """Shapes of differing density, each moved outwards until it is clear of those before it."""
    groups = [_make_shape(random, random.integers(100, 400))]
    for _ in range(random.integers(2, 7)):
        new, step = _make_shape(random, random.integers(60, 400)), random.normal(size=2)
        placed, gap = KDTree(np.concatenate(groups)), random.uniform(0.15, 0.5)
        new += 4 * step / np.linalg.norm(step) * random.random()
        while placed.query(new)[0].min() < gap:
            new += 0.1 * step / np.linalg.norm(step)
        groups.append(new)
    return groups


def _make_small_blobs(random: Random) -> list[Floats]:
    centres = _draw_centers(random, random.integers(2, 6), random.integers(2, 5), 6)
    return [random.normal(centre, 1, (random.integers(12, 40), len(centre))) for centre in centres]


def _make_skewed_blobs(random: Random) -> list[Floats]:
    n_features = random.integers(2, 7)
    return [
        centre + random.gamma(3, 0.6, (random.integers(60, 300), n_features))
        for centre in _draw_centers(random, random.integers(2, 6), n_features, 7)
    ]


def _make_ellipses(random: Random) -> list[Floats]:
    """Gaussians that touch, each with its own size, shape and direction."""
    n_features = random.integers(2, 5)
    return [
        centre
        + random.normal(0, random.uniform(0.4, 1.4, n_features), (size, n_features))
        @ np.linalg.qr(random.normal(size=(n_features, n_features)))[0]
        for centre in _draw_centers(random, random.integers(2, 8), n_features, 4)
        for size in [random.integers(50, 400)]
    ]


def _make_slabs(random: Random) -> list[Floats]:
    """Thick bars, discs and arcs, evenly filled, with narrow gaps between them."""
    groups: list[Floats] = []
    density = random.uniform(150, 300)
    for _ in range(random.integers(3, 9)):
        length, width = random.uniform(1, 4), random.uniform(0.3, 0.9)
        along, across = random.random((2, int(density * length * width * random.uniform(0.6, 1))))
        position = (
            length * along + 1j * width * across,
            np.sqrt(along * length * width / np.pi) * np.exp(2j * np.pi * across),
            (length / 4 + width * (across + 0.1)) * np.exp(3j * along),
        )[random.integers(3)] * np.exp(2j * np.pi * random.random())
        new, step = np.c_[position.real, position.imag], random.normal(size=2)
        if groups:
            placed, gap = KDTree(np.concatenate(groups)), random.uniform(0.12, 0.3)
            while placed.query(new, distance_upper_bound=gap)[0].min() < gap:
                new += 0.05 * step / np.linalg.norm(step)
        groups.append(new)
    return groups


def _make_bridged_discs(random: Random) -> list[Floats]:
    """Evenly filled discs of several sizes in a chain, some joined by a thread of points."""
    groups, centre, previous_radius, density = [], 0j, 0.0, random.uniform(25, 80)
    for index in range(random.integers(2, 7)):
        radius, gap = random.uniform(0.6, 1.6), random.uniform(0.2, 0.7)
        heading = np.exp(1j * random.uniform(-1, 1))
        centre += (previous_radius + gap + radius) * heading
        along, turn = random.random((2, int(density * np.pi * radius**2)))
        position = centre + radius * np.sqrt(along) * np.exp(2j * np.pi * turn)
        if index and random.random() < 0.6:
            position = np.append(
                position, centre - heading * (radius + np.arange(0, gap, density**-0.5))
            )
        groups.append(np.c_[position.real, position.imag])
        previous_radius = radius
    return groups


def _make_curves(random: Random) -> list[Floats]:
    """Thin waves above each other."""
    speed, noise, groups = random.uniform(0.5, 2), random.uniform(0.02, 0.1), []
    for index in range(random.integers(2, 6)):
        along = random.uniform(0, 6, random.integers(150, 500))
        groups.append(random.normal(np.c_[along, 0.6 * np.sin(speed * along) + index], noise))
    return groups


def _make_measurements(random: Random) -> list[Floats]:
    """Like a real table: correlated, skewed features that follow a few hidden ones."""
    n_hidden, n_features = random.integers(2, 6), random.integers(6, 40)
    mixing = random.normal(size=(n_hidden, n_features)) / np.sqrt(n_hidden)
    skew = random.uniform(0.01, 0.25, n_features)
    return [
        np.exp(skew * random.normal(hidden @ mixing, 0.7))
        for centre in _draw_centers(random, random.integers(2, 8), n_hidden, 4.5)
        for hidden in [random.normal(centre, 1, (random.integers(40, 300), n_hidden))]
    ]


def _make_nested_blobs(random: Random) -> list[Floats]:
    """Plainly separate blobs, in groups that lie much farther apart."""
    return [
        centre + blob * size
        for centre in _draw_centers(random, random.integers(2, 4), 2, 60)
        for size in [random.uniform(0.5, 1.5)]
        for blob in _make_blobs(random, random.integers(1, 5), 2, random.uniform(5, 8))
    ]


def _embed_shapes(random: Random) -> list[Floats]:
    """A two-dimensional family, rotated into 4 to 12 features, with a little noise in each."""
    groups = FAMILIES[random.choice(["moons", "rings", "spirals", "boxes", "curves"])](random)
    basis = np.linalg.qr(random.normal(size=(random.integers(4, 13), 2)))[0]
    basis /= np.concatenate(groups).std(axis=0)
    return [random.normal(group @ basis.T, 0.015) for group in groups]


def _add_noise_features(random: Random) -> list[Floats]:
    """Blobs that differ in one or two features, beside 3 to 8 features of noise."""
    blobs = _make_blobs(random, random.integers(2, 4), random.integers(1, 3), 8)
    noise_count = random.integers(3, 9)
    return [np.c_[blob, random.normal(size=(len(blob), noise_count))] for blob in blobs]


FAMILIES: dict[str, Callable[[Random], list[Floats]]] = {
    "separate blobs": lambda r: _make_blobs(r, r.integers(2, 9), r.integers(2, 5), 8),
    "touching blobs": lambda r: _make_blobs(r, r.integers(2, 9), r.integers(2, 4), 3.8),
    "many blobs": lambda r: _make_blobs(r, r.integers(12, 36), 2, 5),
    "many features": lambda r: _make_blobs(r, r.integers(2, 7), r.integers(6, 30), 5.5),
    "uneven sizes": _make_uneven_blobs,
    "stretched blobs": _make_sheared_blobs,
    "skewed blobs": _make_skewed_blobs,
    "blobs in noise": lambda r: _add_background_noise(r, _make_blobs(r, r.integers(2, 8), 2, 9)),
    "moons": lambda r: _make_two_shapes(r, make_moons, noise=r.uniform(0.04, 0.11)),
    "rings": lambda r: _make_two_shapes(r, make_circles, noise=r.uniform(0.03, 0.07), factor=0.45),
    "spirals": _make_spirals,
    "boxes": _make_boxes,
    "mixed shapes": _make_mixed_shapes,
    "shapes in noise": lambda r: _add_background_noise(r, _make_mixed_shapes(r)),
    "few points": _make_small_blobs,
    "ellipses": _make_ellipses,
    "overlapping blobs": lambda r: [
        r.normal(centre, 1, (r.integers(120, 250), 2))
        for centre in _draw_centers(r, r.integers(2, 16), 2, 3.2)
    ],
    "slabs": _make_slabs,
    "slabs in noise": lambda r: _add_background_noise(r, _make_slabs(r)),
    "bridged discs": _make_bridged_discs,
    "curves": _make_curves,
    "measurements": _make_measurements,
    "groups of blobs": _make_nested_blobs,
    "embedded shapes": _embed_shapes,
    "few informative features": _add_noise_features,
}
