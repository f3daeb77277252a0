import lightgbm
import numpy as np
import pytest

from codalta.ranking.forest import Forest


def sample(seed, rows, columns_with_gaps):
    random = np.random.default_rng(seed)
    features = np.column_stack([random.normal(size=(rows, 4)), random.integers(-2, 3, (rows, 2))]).astype(np.float32)
    gaps = random.random((rows, columns_with_gaps)) < 0.3
    right = features[:, 0] * features[:, 4] + features[:, 3] + gaps[:, 1] + random.normal(size=rows) > 0
    features[:, :columns_with_gaps][gaps] = np.nan
    return features, right


@pytest.mark.parametrize(("leaves", "least_rows"), [(2, 5), (8, 5), (12, 200), (33, 5), (64, 2), (12, 5000)])
def test_scores_are_lightgbms_own(leaves, least_rows):
    settings = {"objective": "binary", "num_leaves": leaves, "min_data_in_leaf": least_rows, "verbose": -1}
    booster = lightgbm.train(settings, lightgbm.Dataset(*sample(0, 1500, columns_with_gaps=2)), 25)
    model = booster.model_to_string()
    # Gaps in columns that had none in training, and values on either side of every threshold.
    new, _ = sample(1, 300, columns_with_gaps=6)
    cuts = [cut for line in model.splitlines() if line.startswith("threshold=") for cut in line[10:].split()]
    edges = np.array(cuts, float).clip(-9, 9).astype(np.float32)
    edges[np.abs(edges) < 1e-30] = 0  # LightGBM reads anything so small as zero.
    edges = np.concatenate([np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)])
    rows = np.concatenate([new, np.repeat(edges[:, None], 6, axis=1)])
    np.testing.assert_allclose(Forest(model).probabilities(rows), booster.predict(rows), rtol=1e-12)


def test_no_rows_give_no_scores():
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(*sample(0, 200, 2)), 2)
    assert Forest(booster.model_to_string()).probabilities(np.zeros((0, 6), np.float32)).tolist() == []
