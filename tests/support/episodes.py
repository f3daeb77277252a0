"""The episode layer on its own, without a statistical pack."""

from functools import cache

from codalta.codes import Report, Status
from codalta.episode.episode import Episode
from codalta.text.document import Segmenter


@cache
def shipped_episode():
    return Episode.load(None)


@cache
def segmenter():
    return Segmenter()


def decide(text, ranked=(), episode=None, **patient):
    episode = episode or shipped_episode()
    document = segmenter().segment(text)
    return episode.decide(Report(text=text, **patient), document, ranked, episode.vocabulary.find(document))


def codes_of(text, **options):
    return {code.code: code for code in decide(text, **options).codes}


def proposed(text, **options):
    return {code.code for code in decide(text, **options).codes if code.status is Status.PROPOSED}
