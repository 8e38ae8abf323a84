import collections

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import base, datasets, metrics, model_selection, pipeline

from jaxdr import InputError
from jaxdr.estimators import GraphEncoder, HDClassifier, SeriesEncoder, TextEncoder

cosines = metrics.pairwise.cosine_similarity
TEXTS = ["The cat sat on the mat", "the cat ran", "Кошка спит", "кошка бежит", "ab", ""]


@pytest.mark.parametrize("unit", ["characters", "words"])
def test_texts_are_as_similar_as_their_counts_of_ngrams(unit):
    def grams(text):
        return text.split() if unit == "words" else [text[i : i + 3] for i in range(len(text) - 2)]

    counts = pd.DataFrame([collections.Counter(grams(text.lower())) for text in TEXTS]).fillna(0)
    vectors = TextEncoder(2048, unit=unit, random_state=0).fit_transform(pd.Series(TEXTS))
    np.testing.assert_allclose(cosines(vectors), cosines(counts), atol=0.08)


def test_a_series_is_the_mean_of_a_gaussian_kernel_over_its_windows():
    images = datasets.load_digits().images[:4]
    series = [image.reshape(-1, 2)[: 32 - 5 * i] for i, image in enumerate(images)] * 4
    encoder = SeriesEncoder(window=3, random_state=0)
    vectors, table = encoder.fit_transform(series)[-4:], encoder.table_
    windows = [
        [x[i : i + 3].ravel() / table.radius_ for i in range(len(x) - 2)] for x in series[:4]
    ]
    gamma = 0.5 / table.spread_**2
    expected = [[metrics.pairwise.rbf_kernel(a, b, gamma).mean() for a in windows] for b in windows]
    np.testing.assert_allclose(vectors @ vectors.T, expected, atol=0.02)


def ring(nodes):
    return np.column_stack([np.arange(nodes), np.roll(np.arange(nodes), 1)])


def test_a_graphs_vector_ignores_its_numbering_and_its_form():
    edges, labels = np.array([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4)]), np.array([*"CCNOH"])
    order = np.array([3, 0, 4, 1, 2])
    matrix = sparse.csr_matrix((np.ones(5), edges.T), (5, 5))
    same = [
        (edges, labels),
        (order[edges], labels[np.argsort(order)]),
        (np.vstack([edges, edges[:, ::-1]]).tolist(), [*labels]),
        (matrix, labels),
    ]
    others = [(edges, labels[::-1]), edges, 10 * edges, ((0, 1), (1, 2)), ([], ["He"])]
    vectors = GraphEncoder(1024, random_state=0).fit_transform(same + others)
    np.testing.assert_array_equal(vectors[:4], vectors[[0, 0, 0, 0]])
    np.testing.assert_array_equal(vectors[5], vectors[6])
    assert cosines(vectors)[0, 4:].max() < 0.5
    assert vectors.any(1).all()


def test_encoders_serve_in_pipelines_and_in_the_classifier():
    graphs = [ring(n)[:cut] for n in range(4, 14) for cut in (None, -1)]
    labels, encoder = ["ring", "path"] * 10, GraphEncoder(1024, random_state=0)
    piped = pipeline.make_pipeline(encoder, HDClassifier(encoder="precomputed"))
    for model in (piped, HDClassifier(encoder=encoder)):
        assert model_selection.cross_val_score(model, graphs, labels, cv=5).mean() > 0.8
    assert not hasattr(encoder, "space_")
    with pytest.raises(InputError, match="dim=64 would have no effect"):
        HDClassifier(64, encoder=encoder).fit(graphs, labels)


@pytest.mark.parametrize(
    ("encoder", "examples", "message"),
    [
        (TextEncoder(), "one text", "a list of texts"),
        (TextEncoder(), ["a", np.nan], "example 1 is nan"),
        (TextEncoder(unit="word"), ["a"], "words"),
        (SeriesEncoder(), [np.ones(9), np.ones(5)], "series 1 must.*window=8"),
        (SeriesEncoder(), [np.ones(9), np.ones((9, 2))], r"\(steps, 1\)"),
        (GraphEncoder(), [np.eye(3)], "adjacency"),
        (GraphEncoder(), [([(0, 2)], ["a", "b"])], "from 0 to 1"),
        (GraphEncoder(), [], "no graphs"),
    ],
)
def test_bad_examples_are_named(encoder, examples, message):
    with pytest.raises(InputError, match=message):
        base.clone(encoder).fit(examples)
