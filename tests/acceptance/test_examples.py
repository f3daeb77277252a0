"""The demo, and the manual's examples, run for real."""

import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest

from tests.support import manual
from tests.support.manual import PAGES, README
from tests.support.servers import PATIENCE, Process, accepts, free_port, wait_for
from tests.support.service import codalta, environment

CUT = "…"


def first_stray_line(block, output):
    """Lines must follow each other as they do in the output, except across a cut. Scratch folders may differ."""

    def plain(text):
        return [re.sub(r"\S*codalta-demo-\w+", "FOLDER", line).rstrip() for line in text.splitlines()]

    pattern, real = "(?m)^", "\n".join([*plain(output), ""])
    for line in plain(block):
        pattern += r"(?:.*\n)+" if line.strip() == CUT else re.escape(f"{line}\n")
        if not re.search(pattern, real):
            return line
    return None


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Its settings name a database and a FHIR server, which it must not try to use."""
    folder, unused = tmp_path_factory.mktemp("demo"), f"127.0.0.1:{free_port()}"
    env = environment(folder, fhir_url=f"http://{unused}", database_url=f"postgresql://{unused}/real")
    result = codalta("demo", env=env | {"TMPDIR": str(folder)})
    assert (result.returncode, result.stderr) == (0, "")
    return SimpleNamespace(output=result.stdout, folder=folder)


def test_the_readme_shows_the_demos_real_output(demo):
    block = manual.blocks(README, "text")[0]
    assert len(re.findall("«", block)) >= 3
    assert first_stray_line(block, demo.output) is None, f"copy the README's block again from:\n{demo.output}"


@pytest.mark.parametrize(
    ("block", "stray"),
    [
        ("b\nc", None),
        ("a\n  …\nd", None),
        ("at /tmp/codalta-demo-1/outbox", None),
        ("a\nc", "c"),
        ("c\n…\na", "a"),
        ("a\n…\nb", "b"),
        ("outbox", "outbox"),
    ],
)
def test_a_block_may_differ_from_the_output_only_by_marked_cuts(block, stray):
    assert first_stray_line(block, "a\nb\nc\nd\nat /var/tmp/codalta-demo-x_2/outbox\n") == stray


def test_the_demo_fits_a_screen_and_leaves_the_files_that_it_names(demo):
    lines = demo.output.replace(str(demo.folder), "/tmp").splitlines()
    assert max(map(len, lines)) <= 100
    assert len(lines) <= 50
    reports, outbox = (Path(folder) for folder in re.findall(r"^(?:Reports|FHIR Bundles): +(.*)", demo.output, re.M))
    assert [json.loads(path.read_bytes())["resourceType"] for path in outbox.iterdir()] == ["Bundle"] * 3
    assert "Neumonía adquirida" in (reports / "medicina-interna.txt").read_text(encoding="utf-8")


def test_the_demo_keeps_its_review_page_up_until_it_is_stopped_and_can_be_resumed(tmp_path):
    env = environment(tmp_path) | {"TMPDIR": str(tmp_path)}
    assert "no demo to resume" in codalta("demo", "--resume", env=env).stderr

    def visit(option):
        """Return a list and the first stay's page, and then add a code to that stay."""
        command = [sys.executable, "-m", "codalta_worker", "demo", option]
        with Process(command, tmp_path / f"log{option}", env=env) as process:
            wait_for(lambda: "Ctrl-C" in process.output() or process.process.poll() is not None, "the demo")
            page, token = re.search(r"Review page: +(\S+)\nToken: +(\S+)", process.output()).groups()
            options = {"headers": {"Authorization": f"Bearer {token}"}, "trust_env": False, "timeout": PATIENCE}
            pages = [httpx2.get(page + path, **options).text for path in ("?service=CAR", "/1")]
            version = re.search(r'data-version="(\d+)"', pages[1])[1]
            httpx2.post(f"{page}/1", data={"action": "add", "new_code": "L63.9", "version": version}, **options)
            assert process.stop() == 0
            assert not accepts(httpx2.URL(page).port)
        return pages

    (listed, first), (listed_again, second) = visit("--keep-running"), visit("--resume")
    assert all("cardiologia" in page and "cirugia-general" not in page for page in (listed, listed_again))
    assert ["L63.9" in page for page in (first, second)] == [False, True]


EXAMPLES = [pytest.param(block, id=page.name) for page in PAGES for block in manual.blocks(page, "python")]


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_python_example_runs_and_prints_what_its_comments_say(tmp_path, example):
    command = [sys.executable, "-c", example]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 0, result.stderr
    promised = re.findall(r"^print\(.*\)  # (.*)", example, re.M)
    assert [line for line in result.stdout.splitlines() if line in promised] == promised
