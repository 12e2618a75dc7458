import numpy as np
import pytest

from benchmarks import selection, selection_fit, selection_sets


@pytest.fixture
def few_families(monkeypatch):
    names = "few points", "moons", "many features"
    kept = {name: selection_sets.FAMILIES[name] for name in names}
    monkeypatch.setattr(selection_sets, "FAMILIES", kept)


def test_every_method_is_scored(few_families):
    scores = selection.measure_ari(list(selection_sets.generate_sets(0, 1)), selection.PEERS)
    assert list(scores) == ["auto", "silhouette", *selection.PEERS]
    assert scores.auto.min() > 0.9 > scores.silhouette.min()


def test_the_weights_can_be_fitted(few_families, monkeypatch):
    bundled = [table for table in selection_sets.load_bundled_sets() if table.name != "digits"]
    monkeypatch.setattr(selection_fit, "load_bundled_sets", lambda: bundled)
    examples = selection_fit.build_examples([], repeats=3)
    weights = selection_fit.fit_models(examples)
    assert [model.clip(0).sum() for model in weights.values()] == pytest.approx([1, 1])
    assert np.mean([example.evaluate_weights(weights) for example in examples]) > 0.7
    assert "cross-validated" in selection_fit.format_report(examples)
