"""Fits the assert and decide steps on the teaching corpus."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from codalta.assertion.model import AssertionModel
from codalta.coder import Coder
from codalta.corpus import TeachingDocument
from codalta.episode.decision_model import DecisionModel
from codalta.errors import InputError
from codalta.pack import Pack
from codalta.training.decision.assertion import fit_assertion
from codalta.training.decision.attribute_words import fit_attribute_words
from codalta.training.decision.reading import Read, read_all
from codalta.training.decision.roles import fit_roles, role_samples
from codalta.training.decision.signing import fit_signing, samples
from codalta.training.options import Progress


def fit_decision(pack: Pack, documents: Sequence[TeachingDocument], progress: Progress) -> DecisionModel:
    """`pack` has not learned the held documents. Its own corpus teaches the assertion's regression only."""
    untrained = DecisionModel(assertion=AssertionModel(features=(), weights=np.zeros((1, 1), np.float32)))
    coder = Coder(replace(pack, decision=untrained))
    lexicon = Coder(replace(pack, decision=untrained), method="lexicon")
    return fit_read(coder, list(read_all(coder, lexicon, documents, progress)), progress)


def fit_read(coder: Coder, read: Sequence[Read], progress: Progress) -> DecisionModel:
    """The trees that say what is signed are fitted twice: the second time on the codes that result when the first trees
    screen the mentions. The principal diagnosis and POA are then fitted on what the second trees propose."""
    if not any(one.lexical for one in read):
        raise InputError("the pack was fitted on every teaching document, so none is left to fit its decision on")
    assertion, asserted = fit_assertion(read)
    words = fit_attribute_words(coder.catalogue, [one.taught for one in read])
    model = DecisionModel(assertion=assertion, attribute_words=words)
    progress("Fitting the decision", 1, 4)
    model = fit_signing(model, [samples(one, model) for one in asserted if one.is_usual])
    progress("Fitting the decision", 2, 4)
    model = fit_signing(model, [samples(one, model) for one in asserted])
    progress("Fitting the decision", 3, 4)
    model = fit_roles(
        model, [role_samples(one, stay, model) for one in asserted if one.is_usual and (stay := one.read.taught.stay)]
    )
    progress("Fitting the decision", 4, 4)
    return model
