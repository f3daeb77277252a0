"""The documents of a fault run, and what the record must hold once they are all through."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from codalta import Coder
from tests.support.messages import mdm
from tests.support.service import code_of, doubled, stands, text_of

_DIAGNOSES = ["Neumonía", "Hipotiroidismo", "Asma bronquial", "Dislipemia", "Apendicitis aguda", "Gota", "Psoriasis"]


@dataclass(frozen=True)
class Document:
    patient: str
    # What is in force after the last message. None once cancelled.
    text: str | None
    messages: list[bytes]


def make_documents(count, random):
    """Each two share an encounter and a diagnosis. One in ten is amended, and one in ten cancelled."""
    documents = []
    for number in range(count):
        patient = f"P{number // 2}"
        shared = _DIAGNOSES[number // 2 % len(_DIAGNOSES)]
        first, second = (
            f"Informe {number}.\nDIAGNÓSTICOS\n{shared}.\n{other}." for other in random.sample(_DIAGNOSES, 2)
        )
        envelope = {"document": f"D{number}", "patient": patient, "visit": patient}
        later = envelope | {"control_id": f"{number}b", "time": "20260301130000"}
        text, messages = first, [mdm(first, control_id=f"{number}a", **envelope)]
        match random.randrange(10):
            case 0:
                text = second
                messages.append(mdm(second, event="T08", **later))
            case 1:
                text = None
                messages.append(mdm(event="T11", **later))
        documents.append(Document(patient, text, messages))
    return documents


def in_sending_order(documents, random):
    """Roughly in order. A document's second message comes while the first is being worked on, or before it."""
    placed = [
        (number + later * random.uniform(-3, 30), message)
        for number, document in enumerate(documents)
        for later, message in enumerate(document.messages)
    ]
    return [message for _, message in sorted(placed)]


def audit(documents, patients, server):
    """Counts what is wrong on the FHIR server, against the library's own codes for each text in force."""
    coder = Coder.load(device="cpu")
    codes, texts = defaultdict(set), defaultdict(set)
    for document in documents:
        if document.text:
            codes[patients[document.patient]] |= {code.code for code in coder.code(document.text).proposed}
            texts[patients[document.patient]].add(document.text)
    assert all(codes.values()), "the samples no longer yield codes, so the run would prove little"

    stored = server.of_type("DocumentReference")
    coded = server.of_type("Condition") + server.of_type("Procedure")
    problems = Counter()
    for name, expected, resources, read in (("text", texts, stored, text_of), ("code", codes, coded, code_of)):
        wanted = {(patient, each) for patient, own in expected.items() for each in own}
        found = {(each["subject"]["reference"], read(each)) for each in resources if stands(each)}
        problems[f"{name}s lost"] = len(wanted - found)
        problems[f"{name}s that should not stand"] = len(found - wanted)
    problems["resources doubled"] = len(
        doubled(stored + coded + server.of_type("Provenance") + server.of_type("Device"))
    )
    return problems
