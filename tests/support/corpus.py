"""A small corpus in CodiEsp's layout, generated from model-written phrases."""

import random

FINDINGS = [
    ("DIAGNOSTICO", "r50.9", "fiebre"),
    ("DIAGNOSTICO", "i10", "hipertensión arterial"),
    ("DIAGNOSTICO", "j18.9", "neumonía"),
    ("DIAGNOSTICO", "r10.9", "dolor[ muy intenso de predominio] abdominal"),
    ("DIAGNOSTICO", "d64.9", "anemia"),
    # No vocabulary knows this word, so finding it shows that the corpus was learned.
    ("DIAGNOSTICO", "l29.9", "rascosidad"),
    ("PROCEDIMIENTO", "bw40zzz", "ecografía[ urgente] abdominal"),
    ("PROCEDIMIENTO", "0dtj", "apendicectomía"),
]
OPENINGS = ["Presenta", "Se anota", "En el ingreso consta", "La historia recoge"]
# Coders pass over these, though the same words are evidence elsewhere.
DISTRACTIONS = ["El dolor de la rodilla no guarda relación con la pared abdominal.", "Vive en zona de fiebre del heno."]


def write_corpus(folder, count, seed):
    chance = random.Random(seed)
    (folder / "text_files").mkdir(parents=True)
    rows = []
    for number in range(count):
        name = f"caso-{seed}-{number}"
        text = f"Paciente del caso {seed}-{number} que acude al hospital. {chance.choice(DISTRACTIONS)}\n"
        for kind, code, phrase in chance.sample(FINDINGS, 3):
            text += f"{chance.choice(OPENINGS)} "
            spans = []
            for index, piece in enumerate(phrase.replace("]", "[").split("[")):
                if index % 2 == 0:
                    spans.append((len(text) + len(piece) - len(piece.lstrip()), len(text) + len(piece)))
                text += piece
            text += " desde ayer.\n"
            quoted = " ".join(text[start:end] for start, end in spans)
            rows.append(f"{name}\t{kind}\t{code}\t{quoted}\t{';'.join(f'{start} {end}' for start, end in spans)}\n")
        (folder / "text_files" / f"{name}.txt").write_text(text, "utf-8")
    (folder / "casosX.tsv").write_text("".join(rows), "utf-8")
    return folder
