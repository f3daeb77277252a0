"""Sources whose codes belong to whole reports: a hospital's tables, and CodiEsp folders without their spans."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from codalta.codes import Kind
from codalta.corpus import Label, LabelledDocument
from codalta.errors import InputError
from codalta.files.tables import read_headless, read_text
from codalta.pack import fingerprint
from codalta.terminology.catalogue import Catalogue
from codalta.terminology.notation import is_well_formed, spell
from codalta.training.codiesp import read_codiesp
from codalta.training.discharges.exports import Export, read_export
from codalta.training.discharges.splits import one_patient_each

_CODE_FILES = {"d.tsv": Kind.DIAGNOSIS, "p.tsv": Kind.PROCEDURE}


def lacks_spans(source: Path) -> bool:
    endings = {path.name.lower()[-5:] for path in source.glob("*")}
    return source.is_file() or ("x.tsv" not in endings and not endings.isdisjoint(_CODE_FILES))


def read_sources(sources: Sequence[Path], catalogue: Catalogue, texts: Path | None) -> Export:
    """Exports overlap, and a report may have been signed again since: the last source to hold it gives its codes."""
    whole = Export(documents=())
    for path in sources:
        export = read_export(path, catalogue, texts) if path.is_file() else read_codiesp_codes(path)
        newer = {fingerprint(document.text) for document in export.documents}
        earlier = [document for document in whole.documents if fingerprint(document.text) not in newer]
        notices = [*whole.notices, *export.notices]
        if repeated := len(whole.documents) - len(earlier):
            notices.append(f"{path}: its codes replace an earlier source's for {repeated:,} reports")
        whole = Export(
            documents=(*earlier, *export.documents), notices=tuple(notices), layouts=whole.layouts + export.layouts
        )
    return whole


def read_codiesp_codes(folder: Path) -> Export:
    """`text_files/*.txt`, with the codes of *X.tsv or else of *D.tsv and *P.tsv."""
    if not lacks_spans(folder):
        return Export(documents=one_patient_each(map(_without_spans, read_codiesp(folder))))
    texts = {path.stem: read_text(path) for path in sorted(folder.glob("text_files/*.txt"))}
    labels = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if kind := _CODE_FILES.get(path.name.lower()[-5:]):
            for row in read_headless(path, ("document", "code")):
                if row["document"] not in texts:
                    raise row.error("text_files has no document of that name")
                if not is_well_formed(row["code"], kind):
                    raise row.error(f"the second column is not a {kind} code")
                labels[row["document"]].append(Label(code=spell(row["code"], kind), kind=kind))
    if not labels:
        raise InputError(f"{folder}: no document has a code")
    documents = (LabelledDocument(id=name, text=text, labels=tuple(labels[name])) for name, text in texts.items())
    return Export(documents=one_patient_each(documents))


def _without_spans(document: LabelledDocument) -> LabelledDocument:
    return replace(document, labels=tuple(dict.fromkeys(replace(label, spans=()) for label in document.labels)))
