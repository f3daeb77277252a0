"""The coder without a statistical pack: the vocabulary, the context and the rules."""

from functools import cache

from codalta import Coder, Report, Status
from codalta.pack import Manifest, Pack


def packless_coder(site=None):
    return Coder(Pack(manifest=Manifest(edition="", credits=(), fitted_on=())), site)


shipped = cache(packless_coder)


def decide(text, ranked=(), coder=None, **patient):
    coder = coder or shipped()
    document = coder.segmenter.segment(text)
    return coder.code_mentions(Report(text=text, **patient), document, coder.vocabulary.find(document), ranked)


def codes_of(text, **options):
    return {code.code: code for code in decide(text, **options).codes}


def proposed(text, **options):
    return {code.code for code in decide(text, **options).codes if code.status is Status.PROPOSED}


def is_set_aside(text, code):
    """Whether the code was found and then not proposed. A text in which nothing is found does not pass."""
    found = codes_of(text).get(code)
    return found is not None and found.status is not Status.PROPOSED
