"""Random lives of documents, stays and patients, and the record that each should end in.

Nothing here imports the product's rules.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from tests.support.desk import CODES
from tests.support.messages import adt, mdm

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
STEPS = ["amend", "amend", "draft", "replace", "cancel", "correct", "correct", "add"]
# Times that say nothing true of a message's place, for EVN-2 and MSH-7 alike.
BAD_TIMES = [f"{START:%Y%m%d}", "19700101000000", "20620101120000"]


@dataclass
class Life:
    """One report, through all the numbers that its replacements get."""

    number: str
    patient: str
    words: list[str]
    in_force: bool = True
    # The words of its addenda, with the patient that each names.
    added: list[tuple[str, str]] = field(default_factory=list)
    messages: list[dict] = field(default_factory=list)

    def send(self, event, words=None, **fields):
        text = words and f"Informe {self.number}.{self.patient}.{len(self.messages)}: {' y '.join(words)}."
        names = {"document": self.number, "patient": self.patient, "visit": f"V{self.patient}"}
        self.messages.append({"event": event, "text": text, **names, **fields})

    def codes(self):
        words = [*self.words, *(word for word, patient in self.added if patient == self.patient)]
        return {CODES[word] for word in words} if self.in_force else set()


@dataclass
class Family:
    """Two reports and the two patients whom they may be about. A patient has one stay, which both may be of."""

    patients: tuple[str, str]
    lives: list[Life]
    # A message, or the two patients that the FHIR server is to link.
    messages: list[bytes | tuple[str, str]]
    # The third patient, if the first is merged into them.
    survivor: str | None
    # The day of each stay's discharge, as the admissions system leaves it.
    discharges: dict[str, str | None]

    def owner(self, stay):
        """A stay is named after the patient whom it began with."""
        return self.survivor if self.survivor and stay == self.patients[0] else stay

    def notes(self, stay):
        return [life for life in self.lives if life.patient == stay and life.in_force]

    def stay_codes(self, stay):
        return {code for life in self.notes(stay) for code in life.codes()}

    def codes(self):
        return {(self.owner(stay), stay, code) for stay in self.patients for code in self.stay_codes(stay)}

    def texts(self):
        """The patient of each text that should be current."""
        return sorted(self.owner(life.patient) for life in self.lives if life.in_force)


def make_family(name, random, *, may_link):
    """With `may_link`, a merger may be shown by the FHIR server alone."""
    patients = f"{name}A", f"{name}B"
    # The sender's counter restarts, and gives another patient's report the same number.
    restarts = random.random() < 0.15
    lives = [
        Life(
            f"{name}-{0 if restarts else place}",
            patients[place] if restarts else random.choice(patients),
            _some(random),
        )
        for place in range(2)
    ]
    for life in lives:
        life.send("T02", life.words)
        steps = random.choices(STEPS, k=random.randrange(4))
        # With one number for two reports, only the patient tells which a message means.
        _live(life, [step for step in steps if not (restarts and step == "correct")], patients, random)
    merger = random.choice(["A40", "link" if may_link else "A40", *[None] * 6])
    survivor = merger and f"{name}C"
    messages = []
    for place, life in enumerate(lives):
        times = [f"{START + timedelta(minutes=10 * place + step):%Y%m%d%H%M%S}" for step in range(len(life.messages))]
        if len(times) == 2 and not restarts and random.random() < 0.5:
            times[random.randrange(2)] = random.choice(BAD_TIMES)
        for time, fields in zip(times, life.messages, strict=True):
            # A sender that knows of the merger gives the survivor's number.
            if merger == "A40" and fields["patient"] == patients[0] and not restarts and random.random() < 0.3:
                fields["patient"] = survivor
            messages.append(mdm(control_id=f"{name}-{len(messages)}", time=time, **fields))
    news, discharges = [], {}
    for patient in patients:
        news += _admission(patient, discharges, random)
    if merger:
        a40 = adt("A40", patient=survivor, visit="", body=[f"MRG|{patients[0]}^^^HOSPITAL^MR"])
        news.append(a40 if merger == "A40" else (patients[0], survivor))
    for each in news:
        messages.insert(random.randint(0, len(messages)), each)
    return Family(patients, lives, messages, survivor, discharges)


def _admission(patient, discharges, random):
    """The first steps of a stay whose discharge is cancelled and made again."""
    steps = [("A01", None), ("A03", "2026-03-02"), ("A13", None), ("A03", "2026-03-04")][
        : random.choice([0, 0, 2, 3, 4])
    ]
    discharges[patient] = steps[-1][1] if steps else None
    names = {"patient": patient, "visit": f"V{patient}"}
    return [
        adt(event, time=f"202603010{place + 1}0000", pv1={45: (day or "").replace("-", "")}, **names)
        for place, (event, day) in enumerate(steps)
    ]


def _some(random):
    return random.sample(sorted(CODES), random.randint(1, 3))


def _live(life, steps, patients, random):
    for step in steps:
        match step:
            case "amend":
                life.words = _some(random)
                life.send("T08", life.words)
            case "draft":
                life.send("T08", _some(random), completion="IP")
            case "correct" if not life.added:
                (life.patient,) = set(patients) - {life.patient}
                _restate(life, random.choice(["T08", "T10"]), life.words)
            case "replace":
                life.words = _some(random)
                _restate(life, "T10", life.words)
            case "add":
                life.added.append((random.choice(sorted(CODES)), life.patient))
                number = f"{life.number}+{life.patient}{len(life.messages)}"
                life.send("T06", [life.added[-1][0]], document=number, parent=life.number)
            case "cancel":
                life.in_force = False
                life.send("T11")
                return


def _restate(life, event, words):
    parent = life.number if event == "T10" else ""
    if parent:
        life.number, life.added = f"{parent}/{life.patient}", []
    life.send(event, words, parent=parent)
