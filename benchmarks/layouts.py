"""How many of a report's codes survive being laid out, and how long ten pages of PDF take to read.

    python -m benchmarks.layouts models/corpus/reports/dev

Each report gets one of five templates in turn. It needs LibreOffice Writer, Chromium and Tesseract. Agreement is the
proposed codes that a form shares with the plain text, over those that either has. A held document shares none.
"""

import argparse
import io
import random
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import get_args

import pypdfium2 as pdfium
from PIL import Image, ImageChops, ImageFilter
from playwright.sync_api import sync_playwright

from benchmarks.layout_templates import TEMPLATES, open_document, web_page
from codalta.coder import Coder
from codalta.codes import Method
from codalta_integrations.attachments.errors import UnreadableError
from codalta_integrations.attachments.extraction import extract_text
from codalta_integrations.submission import Attachment

FORMS = ("pdf", "chromium.pdf", "docx", "odt", "rtf", "html", "scan.pdf")
_DOTS_PER_INCH = 200
# So that a busy machine does not change the codes.
_PATIENCE_SECONDS = 600


def lay_out(reports: dict[str, str], folder: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, report in reports.items():
            template = name.partition("_")[0]
            (folder / f"{name}.fodt").write_text(open_document(report, template), "utf-8")
            (folder / f"{name}.html").write_text(source := web_page(report, template), "utf-8")
            page.set_content(source)
            page.pdf(path=folder / f"{name}.chromium.pdf", prefer_css_page_size=True, print_background=True)
    for form in ("pdf", "docx", "odt", "rtf"):
        profile = f"-env:UserInstallation={(folder / 'profile').absolute().as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", form, *(f"{name}.fodt" for name in reports)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    for number, name in enumerate(reports):
        source = (folder / f"{name}.{FORMS[number % 2]}").read_bytes()
        (folder / f"{name}.scan.pdf").write_bytes(scanned(source, random.Random(number)))


def scanned(pdf: bytes, chance: random.Random) -> bytes:
    """As an office scanner gives it: grey, up to a degree askew, a little blurred and noisy, in JPEG."""
    pages = []
    for page in pdfium.PdfDocument(pdf):
        image = page.render(scale=_DOTS_PER_INCH / 72, grayscale=True).to_pil().convert("L")
        image = image.rotate(chance.uniform(-1, 1), Image.Resampling.BICUBIC, fillcolor=255)
        noise = Image.frombytes("L", image.size, chance.randbytes(image.width * image.height)).point(lambda v: v // 16)
        pages.append(ImageChops.subtract(image.filter(ImageFilter.GaussianBlur(0.5)), noise))
    file = io.BytesIO()
    pages[0].save(file, "PDF", save_all=True, append_images=pages[1:], resolution=_DOTS_PER_INCH, quality=70)
    return file.getvalue()


def compare(reports: dict[str, str], folder: Path, coder: Coder, forms: Sequence[str]) -> None:
    def codes(text: str) -> set[str]:
        return {code.code + "*" * code.principal for code in coder.code(text).proposed}

    expected = {name: codes(report) for name, report in reports.items()}
    for form in forms:
        counts: Counter[str] = Counter()
        for name, wanted in expected.items():
            try:
                file = Attachment(data=(folder / f"{name}.{form}").read_bytes())
                found = codes(extract_text((file,), _PATIENCE_SECONDS))
            except UnreadableError as error:
                print(f"  {name}.{form}: held as {error.cause}")
                counts["held"] += 1
                found = set()
            if found and found != wanted:
                print(f"  {name}.{form}: lost {sorted(wanted - found)}, gained {sorted(found - wanted)}")
            counts.update(same=len(found & wanted), lost=len(wanted - found), gained=len(found - wanted))
        share = counts["same"] / max(counts["same"] + counts["lost"] + counts["gained"], 1)
        details = ", ".join(f"{counts[key]} {key}" for key in ("same", "lost", "gained", "held"))
        print(f"{form:<13} {share:.1%}: {details}", flush=True)


def time_ten_pages(files: Sequence[Path]) -> None:
    """The first page of each file, which is the full one."""
    document, file = pdfium.PdfDocument.new(), io.BytesIO()
    for path, _ in zip(cycle(files), range(10)):
        document.import_pages(pdfium.PdfDocument(path), [0])
    document.save(file)
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        text = extract_text((Attachment(data=file.getvalue()),))
        seconds.append(time.perf_counter() - started)
    print(f"Ten pages, {len(text):,} characters: {median(seconds):.2f} s, the median of five", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--reports", type=int, default=30, help="the first ones of 300 words or more")
    parser.add_argument("--method", choices=get_args(Method), default="fused")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--keep", type=Path, help="a folder for the documents; those already there are used again")
    arguments = parser.parse_args()
    texts = {path.stem: path.read_text("utf-8") for path in sorted(arguments.corpus.glob("*.txt"))}
    whole = [name for name, text in texts.items() if len(text.split()) >= 300][: arguments.reports]
    reports = {f"{template}_{name}": texts[name] for template, name in zip(cycle(TEMPLATES), whole)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        if missing := {name: text for name, text in reports.items() if not (folder / f"{name}.scan.pdf").exists()}:
            lay_out(missing, folder)
        time_ten_pages([folder / f"{name}.pdf" for name in reports])
        compare(reports, folder, Coder.load(method=arguments.method), arguments.forms)


if __name__ == "__main__":
    main()
