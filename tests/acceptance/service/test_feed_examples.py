"""The shell examples of the pages on feeds, run as they stand. A text block lists pieces of its example's output."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import fhir_server
from tests.support.manual import ROOT
from tests.support.needs import missing
from tests.support.servers import PATIENCE, wait_for
from tests.support.service import Listener, code_of, environment, stands

EXAMPLE = re.compile(r"^```sh\n(.*?)^```\n(?:```text\n(.*?)^```\n)?", re.M | re.S)


def examples(page):
    return EXAMPLE.findall((ROOT / "docs" / page).read_text(encoding="utf-8"))


def run(example, folder, env, addresses=()):
    script, promised = example
    for written, real in addresses:
        script = script.replace(written, real)
    env = env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "no_proxy": "127.0.0.1"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0, done.stderr
    assert [line for line in promised.splitlines() if line not in done.stdout] == [], done.stdout
    return done.stdout


def serve(folder, **settings):
    """The lexicon is quicker to load than the whole pack."""
    env = environment(folder, data_dir=folder / "codalta-data", method="lexicon", **settings)
    return Listener("serve", folder, env)


def codes(resources):
    return sorted(code_of(each) for each in resources if each["resourceType"] == "Condition" and stands(each))


def test_hl7(tmp_path):
    def outbox():
        (file,) = (tmp_path / "codalta-data/outbox").iterdir()
        return codes(entry["resource"] for entry in json.loads(file.read_bytes())["entry"])

    seen = []
    with serve(tmp_path) as service:
        for example in examples("hl7.md"):
            run(example, tmp_path, service.env)
            service.settle()
            seen.append(outbox())
    assert seen == [["I10", "J13"], ["I10", "J13"], ["J13"], [], []]
    assert service.output().count("message ignored") == 1


def test_fhir(tmp_path):
    shutil.which("curl") or missing("curl")
    (start, _), post, *others = examples("fhir.md")
    system = re.search(r"CODALTA_PATIENT_SYSTEM=(\S+)", start)[1]
    seen = []
    with fhir_server.fhir_server() as url, serve(tmp_path, fhir_url=url, patient_system=system) as service:
        (tmp_path / "codalta-data/api-token").write_text(service.env["CODALTA_API_TOKEN"])
        addresses = [("http://127.0.0.1:8103", url), ("http://127.0.0.1:8000", service.url)]
        run(post, tmp_path, service.env, addresses)
        wait_for(lambda: "no_match" in service.output(), "the patient to be missed")
        for number, example in enumerate(others):
            run(example, tmp_path, service.env, addresses)
            if number:
                service.settle()
            seen.append(codes(fhir_server.search(url, "Condition")))
    assert seen == [[], ["J13"], ["J13"], []]


def test_coding_files(tmp_path):
    example, stay = examples("coding-files.md")
    env = environment(tmp_path, method="lexicon")
    table, _, line = run(example, tmp_path, env).rstrip().rpartition("\n")
    assert "* J13" in table
    assert json.loads(line)["document"] == "alta"
    assert "quirofano" in run(stay, tmp_path, env)
