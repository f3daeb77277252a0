"""A coding as one line of JSON."""

import json
import re

from codalta.codes import Coding
from codalta_integrations.submission import fingerprint
from codalta_worker.coding_files.sources import Source
from codalta_worker.settings import Settings

# JSON allows these bare, but terminals act on some, readers split lines at others, and the last are not UTF-8.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def json_line(source: Source, coding: Coding) -> bytes:
    record = {"document": source.name, "path": str(source.path), **coding.as_json()}
    return _line(record if source.as_saved else record | {"text": source.report.text})


def fhir_line(source: Source, coding: Coding, settings: Settings) -> bytes:
    # Slow to import, and the other formats need none of it.
    from codalta_integrations.fhir.bundle import to_bundle
    from codalta_integrations.fhir.delivery import Delivery
    from codalta_worker import options

    delivery = Delivery(key=fingerprint(source.patient.key, source.report.text), text=source.report.text, coding=coding)
    systems = options.identifier_systems(settings), options.code_systems(settings)
    return _line(to_bundle(delivery, source.patient, source.encounter, *systems))


def _line(record: object) -> bytes:
    text = json.dumps(record, ensure_ascii=False)
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode() + b"\n"
