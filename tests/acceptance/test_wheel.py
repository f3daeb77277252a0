"""Builds the sdist, and the wheel from it, and uses that as a stranger would. It needs pip to reach its index."""

import ast
import itertools
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import venv
import zipfile
from importlib.metadata import distributions, packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tests.support.manual import ROOT
from tests.support.messages import mdm
from tests.support.service import Listener, environment

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PINNED = {canonicalize_name(pin.partition("==")[0]) for pin in (ROOT / "constraints.txt").read_text().split()}
PACKAGES = ("models/codalta", "integrations/codalta_integrations", "worker/codalta_worker")
BESIDE_THE_SOURCE = {
    ".gitignore",
    "CHANGELOG.md",
    "LICENSE",
    "NOTICE",
    "README.md",
    "constraints.txt",
    "pyproject.toml",
}
# What a working copy may hold besides.
STRAYS = ("deploy/.env", "altas.csv", "codalta-data/api-token", "models/codalta/__pycache__/codes.pyc")
INSTALL_SECONDS = 900

# Every Python process of the new environment runs this as it starts.
HOST_RECORDER = """
import sys

def record(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    with open(sys.prefix + "/hosts.log", "a") as log:
        print(host, file=log)

sys.addaudithook(record)
"""


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=INSTALL_SECONDS, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def names(requirements):
    return {canonicalize_name(Requirement(each).name) for each in requirements} - {"codalta"}


def source_files():
    files = (path for package in PACKAGES for path in (ROOT / package).rglob("*") if path.is_file())
    return {str(path.relative_to(ROOT)) for path in files if not {"__pycache__", ".DS_Store"} & set(path.parts)}


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """Built from a copy that is then removed, so that nothing installed can lean on it."""
    folder = tmp_path_factory.mktemp("build")
    copy = folder / "checkout"
    for name in (*source_files(), *BESIDE_THE_SOURCE, *STRAYS):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        if name in STRAYS:
            (copy / name).write_text("private")
        else:
            shutil.copy(ROOT / name, copy / name)
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", copy)
    shutil.rmtree(copy)
    return folder / "dist"


@pytest.fixture(scope="module")
def installed(dist, tmp_path_factory):
    """A new environment with the wheel and its declared dependencies: no pins, which other tests use, and no pip."""
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder, symlinks=True)
    pip = (sys.executable, "-m", "pip", "--python", folder / "bin" / "python")
    run(*pip, "install", "--no-compile", *dist.glob("*.whl"))
    (libraries,) = folder.glob("lib/*/site-packages")
    (libraries / "host_recorder.py").write_text(HOST_RECORDER)
    (libraries / "host_recorder.pth").write_text("import host_recorder\n")
    return folder


@pytest.fixture
def strangers_shell(installed, tmp_path):
    settings = {name: value for name, value in environment(tmp_path).items() if name.startswith("CODALTA_")}
    places = {"PATH": f"{installed / 'bin'}:{os.defpath}", "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    return settings | places | {"OMP_NUM_THREADS": "1"}


def hosts_contacted(installed):
    return set((installed / "hosts.log").read_text().split())


def test_the_archives_hold_the_product_and_its_licences_and_nothing_else(dist):
    with tarfile.open(*dist.glob("*.tar.gz")) as sdist:
        assert {name.partition("/")[2] for name in sdist.getnames()} == {
            *source_files(),
            *BESIDE_THE_SOURCE,
            "PKG-INFO",
        }
    with zipfile.ZipFile(*dist.glob("*.whl")) as wheel:
        packed = set(wheel.namelist())
    metadata = {name for name in packed if ".dist-info/" in name}
    assert packed - metadata == {name.partition("/")[2] for name in source_files()}
    assert {"LICENSE", "NOTICE"} <= {Path(name).name for name in metadata}


def test_the_install_brings_nothing_that_only_training_or_tests_need(installed):
    present = names(path.name.partition("-")[0] for path in installed.glob("lib/*/site-packages/*.dist-info"))
    assert "onnxruntime" in present
    assert not present & {"torch", "transformers", "pytest"}


def test_the_demo_runs_on_loopback_alone(installed, strangers_shell, tmp_path):
    output = run(installed / "bin" / "codalta", "demo", env=strangers_shell, cwd=tmp_path)
    assert "J18.9*" in output
    assert hosts_contacted(installed) == {"127.0.0.1"}


def test_the_service_codes_a_report_and_serves_its_review_page(installed, strangers_shell, tmp_path):
    service = Listener("serve", tmp_path, strangers_shell)
    service.command, service.options["cwd"] = [str(installed / "bin" / "codalta"), "serve"], tmp_path
    with service:
        assert service.send(mdm("DIAGNÓSTICO PRINCIPAL\nNeumonía.")) == ["AA"]
        assert service.settle() == {"written": 1}
        assert "J18.9" in service.http("GET", "/review/1").text
        assert service.stop() == 0
    (bundle,) = (tmp_path / "data" / "outbox").iterdir()
    assert "Condition" in [entry["resource"]["resourceType"] for entry in json.loads(bundle.read_bytes())["entry"]]
    assert hosts_contacted(installed) == {"127.0.0.1"}


def imported_modules(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_what_the_source_imports_is_declared():
    """A package that only arrives with another may be gone after an upgrade."""
    sources = ((ROOT / name).read_bytes() for name in source_files() if name.endswith(".py"))
    modules = {module for source in sources for module in imported_modules(source)}
    providers = packages_distributions()
    imported = names(providers[module][0] for module in modules if module in providers)
    extras = PROJECT["optional-dependencies"]
    declared = names([*PROJECT["dependencies"], *extras["gpu"], *extras["train"], *extras["benchmark"]])
    assert imported <= declared


def test_every_declared_package_is_pinned():
    declared = names(itertools.chain(PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()))
    assert declared <= PINNED, "run `make constraints`"


def test_the_pins_suit_every_release_of_the_oldest_python():
    """Debian 12 has 3.11.2, and some packages ask for a later 3.11."""
    oldest = PROJECT["requires-python"].removeprefix(">=")
    pinned = [each for each in distributions() if canonicalize_name(each.name) in PINNED]
    too_new = [each.name for each in pinned if oldest not in SpecifierSet(each.metadata.get("Requires-Python", ""))]
    assert too_new == []
