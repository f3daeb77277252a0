"""Deliveries with given codes, without a coder."""

from codalta.codes import Code, Coding, Evidence, Kind, Span, Status
from codalta_integrations.delivery import Delivery

# The first character takes two UTF-16 units and four bytes, so offsets in anything but code points would show.
TEXT = "😊 Neumonía del lóbulo derecho. Asma. Gota. Colecistectomía."
_WORDS = {"J18.9": ["Neumonía", "derecho"], "J45.909": ["Asma"], "M10.9": ["Gota"], "0FT4": ["Colecistectomía"]}
_WORDS["0FT44ZZ"] = _WORDS["0FT4"]


def code(name, text=TEXT, **fields):
    spans = tuple(Span(text.index(word), text.index(word) + len(word)) for word in _WORDS.get(name, ["Asma"]))
    defaults = {"status": Status.PROPOSED, "confidence": 0.9, "evidence": (Evidence.quote(text, spans),)}
    kind = Kind.PROCEDURE if name[0].isdigit() else Kind.DIAGNOSIS
    return Code(code=name, kind=kind, complete=name != "0FT4", **defaults | fields)


def delivery(key, *codes, text=TEXT, verifications=()):
    coded = tuple(code(each, text) if isinstance(each, str) else each for each in codes)
    return Delivery(
        key=key, text=text, coding=Coding(codes=coded, pack="p1", edition="2026"), verifications=tuple(verifications)
    )
