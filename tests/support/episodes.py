"""The vocabulary, the assertion model and the coding rules, without the model of what a coder signs.

So a rule's test does not depend on a fitted threshold: whatever no rule sets aside is proposed.
"""

from dataclasses import replace
from functools import cache

from codalta import Coder, Kind, Report, Status
from codalta.codes import Span
from codalta.mentions.mention import Linked, Mention, RankedCode
from codalta.pack import Manifest, Pack, shipped_decision


def packless_coder(site=None):
    decision = replace(shipped_decision(), plain=None)
    return Coder(Pack(manifest=Manifest(edition="", credits=(), fitted_on=()), decision=decision), site)


shipped = cache(packless_coder)


def decide(text, ranked=(), coder=None, **patient):
    coder = coder or shipped()
    document = coder.segmenter.segment(text)
    terms = coder.vocabulary.find(document)
    return coder.code_mentions(Report(text=text, **patient), document, terms, Linked(codes=ranked))


def codes_of(text, **options):
    return {code.code: code for code in decide(text, **options).codes}


def proposed(text, **options):
    return {code.code for code in decide(text, **options).codes if code.status is Status.PROPOSED}


def is_set_aside(text, code):
    """Whether the code was found and then not proposed. A text in which nothing is found does not pass."""
    found = codes_of(text).get(code)
    return found is not None and found.status is not Status.PROPOSED


def guess(code, text, words):
    """A diagnosis that a model reads in these words of the text."""
    span = Span(text.index(words), text.index(words) + len(words))
    mention = Mention(code=code, kind=Kind.DIAGNOSIS, spans=(span,), score=0.9, stage="classifier")
    return RankedCode(
        code=code, kind=Kind.DIAGNOSIS, confidence=0.9, accepted=True, mentions=(mention,), stages=("classifier",)
    )
