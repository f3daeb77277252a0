"""The scopes that each item of a list takes from the line above it, as after "Acudir si presenta:"."""

import re
from itertools import pairwise

from codalta.episode.context.cues import Meaning, Reach
from codalta.episode.context.scanning import SentenceScopes
from codalta.episode.context.scopes import Scope
from codalta.text.document import Document
from codalta.text.layout import LINE_BREAK


def inherited_scopes(document: Document, scopes: SentenceScopes) -> dict[int, list[Scope]]:
    """By sentence index."""
    inherited: dict[int, list[Scope]] = {}
    open_scopes: list[Scope] = []
    first_bullet = ""
    for index, (above, sentence) in enumerate(pairwise(document.sentences), 1):
        leads_in = ":" in above.gaps[-1]
        if not leads_in and not open_scopes:
            continue
        *breaks, before = LINE_BREAK.split(document.text[above.span.end : sentence.span.start])
        bullet = re.sub(r"\w", "", before)
        if leads_in:
            open_scopes, first_bullet = list(filter(_is_left_open, scopes[index - 1])), bullet
        elif (len(breaks) > 1 and not sentence.item) or (breaks and bullet != first_bullet):
            open_scopes = []
        elif not breaks and not sentence.item:
            open_scopes = [scope for scope in open_scopes if scope.meaning is not Meaning.NEGATED]
        if sentence.heading != above.heading:
            open_scopes = []
        if open_scopes:
            inherited[index] = open_scopes
    return inherited


def _is_left_open(scope: Scope) -> bool:
    return (
        scope.words.stop == len(scope.passage)
        and scope.mark.rule.reach.outlasts(Reach.TERM)
        and (scope.meaning is not Meaning.NEGATED or not any(map(scope.passage.is_content, scope.words)))
    )
