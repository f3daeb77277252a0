"""The benchmarks run and report what they measured. No time is asserted."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.corpus import write_corpus
from tests.support.needs import missing

ROOT = Path(__file__).parents[2]


def run(*arguments):
    return subprocess.run([sys.executable, "-m", *map(str, arguments)], cwd=ROOT, capture_output=True, text=True)


def number(output, before):
    return float(re.search(rf"([\d.,]+) {before}", output).group(1).replace(",", ""))


@pytest.fixture
def reports(tmp_path):
    (tmp_path / "a.txt").write_text("Juicio clínico: neumonía del lóbulo inferior.")
    (tmp_path / "b.txt").write_text("Se realiza apendicectomía laparoscópica.")
    shutil.copy(tmp_path / "a.txt", tmp_path / "copy.txt")
    return tmp_path


def test_the_command_times_each_report_once_beside_the_paper(reports):
    if not find_spec("transformers"):
        missing("the train extra")
    result = run("codalta_worker", "benchmark", reports, "--paper", 5)
    assert result.returncode == 0, result.stderr
    assert "2, of 5 words on average" in result.stdout
    assert "on 2 of them" in result.stdout
    ours, papers = (number(line, "words a second") for line in result.stdout.splitlines() if "reports and" in line)
    assert number(result.stdout, "times") == pytest.approx(ours / papers, rel=0.2)
    assert 100 < number(result.stdout, "MB") < 1000


def test_the_product_for_cpus_without_vnni_can_be_forced(reports):
    assert "without VNNI, forced" in run("codalta_worker", "benchmark", reports, "--without-vnni").stdout
    refused = run("codalta_worker", "benchmark", reports, "--without-vnni", "--method", "lexicon")
    assert (refused.returncode, "needs a network" in refused.stderr) == (1, True)


def test_several_processes_are_timed_with_their_summed_memory(reports):
    output = run("codalta_worker", "benchmark", reports, "--method", "lexicon", "--processes", 2).stdout
    assert "2 processes" in output
    assert number(output, "MB in all") > 1.5 * number(output, "MB")


def test_the_lexicon_profile_has_no_network_to_time(reports):
    result = run("codalta_worker", "benchmark", reports, "--method", "lexicon")
    assert "Throughput" in result.stdout
    assert "network" not in result.stdout


def test_nothing_to_time_is_an_error(tmp_path):
    result = run("codalta_worker", "benchmark", tmp_path)
    assert (result.returncode, result.stderr.splitlines()[-1]) == (1, "codalta: there is no report to time")


def test_long_texts_are_timed_in_every_shape():
    result = run("benchmarks.long_text", ROOT / "tests/reports", "--characters", 3000, "--method", "lexicon")
    assert result.stdout.count("300 characters") == 4, result.stderr


def test_the_lexicon_profile_is_scored_and_timed_beside_iamsystem(tmp_path):
    train, dev = write_corpus(tmp_path / "train", 90, 1), write_corpus(tmp_path / "dev", 30, 2)
    result = run("benchmarks.lexicon", train, dev, "--beside", ROOT)
    ours, exact, stemmed = map(float, re.findall(r" D ([\d.]+)", result.stdout))
    # Only phrases with a long gap, and the corpus's distractions, defeat iamsystem.
    assert ours > max(exact, stemmed) >= min(exact, stemmed) > 0.6
    # Two ratios of the matching, and one of the profile.
    assert len(re.findall(r" \d+  \d+\.\d\d$", result.stdout, re.M)) == 3


def test_the_search_benchmark_scores_a_file_of_queries(tmp_path):
    (queries := tmp_path / "queries.tsv").write_text("query\tkind\tcodes\nhta\tdiagnosis\tI10\nhta\tdiagnosis\tA00.0\n")
    result = run("benchmarks.search", queries, "--misses")
    assert "1 of 2 queries found in the first 5" in result.stdout
    assert "hta: wanted A00.0" in result.stdout
    assert number(result.stdout, "keystrokes") == 6


def test_notes_coded_together_need_fewer_corrections_than_the_final_report_or_their_union():
    result = run("benchmarks.stays", ROOT / "models/corpus/stays/dev")
    final, union, together = map(float, re.search(r"Corrections a stay(.*)", result.stdout)[1].split())
    assert together < min(final, union)


def test_the_audit_is_measured_on_each_kind_of_plant():
    result = run("benchmarks.audit", ROOT / "models/corpus/reports/dev", "--names", "r0", "--rounds", 1)
    for kind in ("Never mentioned", "Negated or a relative's", "Wrong sibling", "Wrong side"):
        assert float(re.search(rf"{kind} +\d+ +[\d.]+% +([\d.]+)%", result.stdout)[1]) > 50


def test_an_interface_is_timed_at_its_start_at_the_usual_size_and_at_ten_times_that():
    result = run("benchmarks.interfaces", "exports", "--scale", 0.004)
    assert re.search(r"^export cmbd .csv +2 stays( +\d+\.\d{3}){6}", result.stdout, re.M), result.stderr
