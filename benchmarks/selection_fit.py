"""Fit the weights of the criterion `auto` for several features, and cross-validate them by set.

    python -m benchmarks.selection_fit [DIRECTORY ...]

Each DIRECTORY is as for `benchmarks.selection`. The weights maximise the likelihood that a softmax
over the scores draws a labeling whose adjusted Rand index is near the best available one.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from sklearn.preprocessing import scale

import sweepengine as se
from benchmarks.selection_sets import (
    LabelledSet,
    generate_sets,
    load_bundled_sets,
    load_public_sets,
)
from sweepengine.arrays import Floats
from sweepengine.kernels.selection.compare import rand_indices
from sweepengine.kernels.selection.valleys_1d import NO_VALLEY
from sweepengine.methods.batch import Batch
from sweepengine.methods.scoring import auto
from sweepengine.methods.scoring.names import SILHOUETTE
from sweepengine.methods.scoring.references import get_reference_partitions
from sweepengine.methods.scoring.tables import score_grid

MODELS = {"LOW": auto.WEIGHTS_LOW_DIMENSION, "HIGH": auto.WEIGHTS_HIGH_DIMENSION}
_SEED, _FOLD_COUNT, _L2_PENALTY = 1, 10, 2e-5
_ARI_TOLERANCE = 0.1  # a labeling's utility falls by a factor of e over this much of the index
_GENERATED, _VARIANTS = "generated", "variants"
_GENERATED_WEIGHT = 0.35  # of the objective, however many those sets are


class Example(NamedTuple):
    """The labelings of several clusters that the default grids offer for one set."""

    collection: str
    source: str  # sets that derive from the same data share it, and so a fold
    model: str | None  # None where one cluster wins, whatever the weights
    features: Floats  # labelings × the model's features
    ari: Floats

    def evaluate_weights(self, weights: dict[str, Floats]) -> float:
        """Return the adjusted Rand index of the labeling that the weights select."""
        return self.ari[(self.features @ weights[self.model]).argmax()] if self.model else 0.0


def build_example(collection: str, labelled: LabelledSet) -> Example:
    # "uci_wdbc" is "wdbc", "sipu_a1" is related to "sipu_a3", and "moons 0" to "moons 1".
    source = labelled.name.split("_")[-1].rstrip("0123456789")
    batch, feature_tables, indices = Batch.of([scale(labelled.points)]), [], []
    references = get_reference_partitions(batch)
    if references.depth[0] == NO_VALLEY:
        return Example(collection, source, None, np.empty(0), np.empty(0))
    model = "HIGH" if references.is_high_dimensional[0] else "LOW"
    truth = np.ascontiguousarray(labelled.truth, np.int32)
    for grid in (se.DBSCANGrid(), se.KMeansGrid()):
        layout = grid.lay_out(batch)
        scored = score_grid(grid, batch, layout, [SILHOUETTE], exact=False)
        labelings, index = scored.cells.labelings, scored.cells.index
        cell_count = np.bincount(index[index >= 0], minlength=len(labelings))
        counts = auto.Counts.from_labelings(batch, labelings)
        is_kept = (2 * counts.noise_count <= counts.point_count) & counts.is_divided
        candidates = auto.Candidates(
            batch, layout.order, labelings, cell_count, scored.scores[SILHOUETTE]
        )
        features = auto.compute_ranking_features(candidates, counts)
        feature_tables.append(np.column_stack([features[name] for name in MODELS[model]])[is_kept])
        runs = labelings.first, labelings.offset, labelings.length, labelings.label
        ari = rand_indices(*runs, batch.bounds, layout.order, truth, is_kept)
        indices.append(ari.max(axis=0)[is_kept])
    return Example(collection, source, model, np.vstack(feature_tables), np.concatenate(indices))


def derive_variants(labelled: LabelledSet) -> Iterator[LabelledSet]:
    """Yield a subsample of the points and, of a table with many classes, some subsets of those."""
    random, classes = np.random.default_rng(_SEED), labelled.truth[0]
    masks = [random.random(len(classes)) < 0.6]
    if classes.max() >= 6 and labelled.points.shape[1] > 3:
        for class_count in (2, 3, 4, 5):
            masks.append(np.isin(classes, 1 + random.permutation(classes.max())[:class_count]))
    for mask in masks:
        if np.count_nonzero(mask) >= 100:
            yield LabelledSet(labelled.name, labelled.points[mask], labelled.truth[:, mask])


def fit_model(examples: Sequence[Example], model: str) -> Floats:
    """Return the weights, with the signs of those in use, scaled so that the best score is 1."""
    is_generated = np.array([example.collection == _GENERATED for example in examples])
    importance = np.where(is_generated, _GENERATED_WEIGHT, 1 - _GENERATED_WEIGHT)
    importance /= np.bincount(is_generated)[is_generated.astype(int)]
    importance = importance[[example.model == model for example in examples]]
    importance /= importance.sum()
    examples = [example for example in examples if example.model == model]
    features = np.vstack([example.features for example in examples])
    regret = np.concatenate([example.ari.max() - example.ari for example in examples])
    utility = np.exp(-regret / _ARI_TOLERANCE) + 1e-3
    sizes = np.array([len(example.ari) for example in examples])
    starts = np.cumsum(sizes) - sizes

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        scores = features @ weights
        probability = np.exp(scores - np.maximum.reduceat(scores, starts).repeat(sizes))
        probability /= np.add.reduceat(probability, starts).repeat(sizes)
        expected = np.add.reduceat(probability * utility, starts)
        slopes = importance.repeat(sizes) * probability * (utility / expected.repeat(sizes) - 1)
        loss = _L2_PENALTY * weights @ weights - importance @ np.log(expected)
        return float(loss), 2 * _L2_PENALTY * weights - slopes @ features

    bounds = [(0, None) if weight > 0 else (None, 0) for weight in MODELS[model].values()]
    weights = minimize(compute_loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return np.asarray(weights / weights.clip(0).sum())


def fit_models(examples: Sequence[Example]) -> dict[str, Floats]:
    return {model: fit_model(examples, model) for model in MODELS}


def build_examples(directories: Sequence[Path], repeats: int) -> list[Example]:
    sets = [(path.name, labelled) for path in directories for labelled in load_public_sets(path)]
    names = {labelled.name for _, labelled in sets}
    sets += [("scikit-learn", table) for table in load_bundled_sets() if table.name not in names]
    sets += [(_VARIANTS, variant) for _, labelled in sets for variant in derive_variants(labelled)]
    sets += [(_GENERATED, labelled) for labelled in generate_sets(_SEED, repeats)]
    return [build_example(collection, labelled) for collection, labelled in sets]


def format_report(examples: Sequence[Example]) -> str:
    sources = np.unique([example.source for example in examples], return_inverse=True)[1]
    folds = list(zip(examples, (sources % _FOLD_COUNT).tolist(), strict=True))
    held_out_weights = [
        fit_models([example for example, fold in folds if fold != held_out])
        for held_out in range(_FOLD_COUNT)
    ]
    in_use = {model: np.array([*weights.values()]) for model, weights in MODELS.items()}
    table = pd.DataFrame(
        {
            "collection": example.collection,
            "cross-validated": example.evaluate_weights(held_out_weights[fold]),
            "weights in use": example.evaluate_weights(in_use),
            "best candidate": example.ari.max(initial=0),
        }
        for example, fold in folds
    )
    lines = []
    for model, weights in fit_models(examples).items():
        by_name = dict(zip(MODELS[model], weights.round(2).tolist(), strict=True))
        lines.append(f"WEIGHTS_{model}_DIMENSION = {by_name}")
    return "\n".join([*lines, table.groupby("collection").mean().round(3).to_string()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="*", type=Path, metavar="DIRECTORY")
    parser.add_argument("--repeats", type=int, default=8, help="of each family of generated sets")
    arguments = parser.parse_args()
    print(format_report(build_examples(arguments.directories, arguments.repeats)))


if __name__ == "__main__":
    main()
