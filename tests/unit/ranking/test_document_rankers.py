import numpy as np
import pytest

from codalta.files.arrays import from_bytes, to_bytes
from codalta.mentions.keyphrases import match, tokenise
from codalta.ranking.documents import RANKERS
from codalta.ranking.documents.rankers import Terms
from codalta.training.discharges.corpus import read_corpus
from codalta.training.discharges.rankers import NEED_TORCH, fit_ranker
from codalta.training.discharges.splits import mean_average_precision
from tests.support.history import discharges, readers
from tests.support.needs import missing

FITTED = 160


@pytest.fixture(scope="module")
def corpus():
    return read_corpus(list(discharges(FITTED + 60)), readers(), 3)


@pytest.fixture
def torch():
    try:
        import torch
    except ImportError:
        missing("the train extra")
    return torch


def terms(corpus, reports):
    return Terms.of(corpus.occurrences[reports], len(corpus.wordings))


def quality(scores, labels):
    truth = labels.toarray() > 0
    lists = np.repeat(np.arange(len(truth)), truth.shape[1])
    return mean_average_precision(lists, scores.ravel(), truth.ravel(), truth.sum(axis=1))


@pytest.mark.parametrize("name", RANKERS)
def test_ranker_beats_the_most_frequent_codes_after_a_trip_through_a_pack(name, corpus, request):
    if name in NEED_TORCH:
        request.getfixturevalue("torch")
    fitted = fit_ranker(name, terms(corpus, slice(FITTED)), corpus.labels[:FITTED])
    ranker = from_bytes(RANKERS[name], to_bytes(fitted))
    scores, labels = ranker.score(terms(corpus, slice(FITTED, None))), corpus.labels[FITTED:]
    most_frequent = np.tile(corpus.labels[:FITTED].sum(axis=0), (len(scores), 1))
    assert quality(scores, labels) > quality(most_frequent, labels) + 0.15

    empty = match(corpus.phrases.key, tokenise(readers().segment("")))
    assert np.isfinite(ranker.score(Terms.of([empty], len(corpus.wordings)))).all()


@pytest.mark.parametrize("name", [name for name in RANKERS if name not in NEED_TORCH])
def test_ranker_fits_when_every_code_is_rare(name, corpus):
    few = terms(corpus, slice(3))
    assert fit_ranker(name, few, corpus.labels[:3]).score(few).shape == (3, len(corpus.codes))


@pytest.mark.parametrize("network", ["Lstm", "XmlCnn"])
def test_network_serves_what_torch_computes(network, corpus, torch):
    from codalta.training.discharges import networks

    few = terms(corpus, slice(6))
    model = getattr(networks, network)(few, corpus.labels[:6])
    batch = model.pad(list(few.sequences))
    with torch.no_grad():
        model.output.weight.normal_(std=0.1)
        model(*batch)  # Moves the centring off zero.
        expected = model.eval()(*batch).sigmoid().numpy()
    assert model.export().score(few) == pytest.approx(expected, abs=1e-5)
