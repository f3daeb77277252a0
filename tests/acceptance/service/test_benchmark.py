"""The service benchmark runs. Its figures are not judged here."""

import gzip
import json
import re
from contextlib import nullcontext
from itertools import islice

from benchmarks import delivery, service, service_traffic
from benchmarks.corpus import read_corpus, recombined
from benchmarks.service_site import running_site
from codalta_worker.demo.samples import reports


def test_every_part_gives_its_figures(tmp_path, monkeypatch, capsys):
    for name, text in reports().items():
        (tmp_path / f"{name}.txt").write_text(text, encoding="utf-8")
    parts = [f"--part={part}" for part in ("throughput", "latency", "memory", "ledger")]
    sizes = ["--memory-documents=4", "--ledger-documents=20", "--repeats=1"]
    with running_site("lexicon") as site:
        # Each part would start its own, which is most of the time taken.
        monkeypatch.setattr(service_traffic, "running_site", lambda _: nullcontext(site))
        service.run(service.parser().parse_args([str(tmp_path), "--method=lexicon", *parts, *sizes]))
    printed = capsys.readouterr().out
    for row in ("ratio", "coding worker", "ACK", "write-back", "slope per 1,000", "claim and finish"):
        assert re.search(rf"^ +{row} +-?\d", printed, re.MULTILINE), row


def test_a_corpus_gives_distinct_texts_that_mllp_can_carry(tmp_path):
    texts = ["Ingresa por fiebre alta.\x1c Se va de alta hoy.", "Tiene asma leve. No fuma ni bebe."]
    with gzip.open(tmp_path / "corpus.jsonl.gz", "wt", encoding="utf-8") as file:
        file.writelines(json.dumps({"text": text}) + "\n" for text in texts * 2)
    corpus = read_corpus(tmp_path / "corpus.jsonl.gz")
    assert corpus == [text.replace("\x1c", " ") for text in texts]
    assert len(set(islice(recombined(corpus), 10)) - set(corpus)) > 5


def test_the_delivery_benchmark_counts_requests_and_codes():
    run = delivery.measure(delivery.HERE, "worker", stays=2, notes=2, latency=0.01)
    assert (run.requests_a_stay, run.codes_a_stay > 5) == (4, True)
