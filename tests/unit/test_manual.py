"""What the manual names exists: commands, options, settings, make targets, extras, files and links."""

import functools
import itertools
import re
import shlex
import subprocess
import sys
import tomllib
from collections import Counter
from enum import Enum
from importlib.util import find_spec
from urllib.parse import unquote, urlsplit

import pytest
import typer

from codalta_worker.cli import app
from codalta_worker.settings import Settings, variable
from tests.support import manual
from tests.support.manual import PAGES, ROOT

CODALTA = typer.main.get_command(app)
TARGETS = set(re.findall(r"^([a-z][\w-]*):", (ROOT / "Makefile").read_text(), re.M))
EXTRAS = set(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"])
SETTINGS = {variable(name) for name in Settings.model_fields}
# Variables, or a container's own command line, may come before the program.
LEAD_IN = re.compile(r"^(\w+=\S* +|kubectl .*exec .* -- |docker compose exec \w+ )*")
FILE_IN_THE_REPOSITORY = re.compile(r"(\.ci|benchmarks|deploy|docs|helm|integrations|models|tests|worker)/[\w./-]*")


def commands(page):
    """Each command of the shell blocks and the code spans, as words."""
    lines = [line for block in manual.blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    for line in lines + manual.code_spans(page):
        for command in re.split(r" (?:\||&&) |; ", line.partition(" # ")[0]):
            bare = LEAD_IN.sub("", command.strip())
            try:
                words = shlex.split(bare)
            except ValueError:  # A code span need not be shell, and may have a lone quote.
                words = bare.split()
            if words:
                yield words


def options_in(words):
    return [word.partition("=")[0] for word in words if re.match(r"--[a-z]", word)]


def options_of(command):
    return {name: each for each in command.params for name in (*each.opts, *each.secondary_opts)} | {"--help": None}


def options_anywhere(command):
    return set(options_of(command)).union(*map(options_anywhere, getattr(command, "commands", {}).values()))


def codalta_faults(arguments):
    command = CODALTA
    while hasattr(command, "commands") and arguments and re.fullmatch(r"[a-z][\w-]*", arguments[0]):
        name, *arguments = arguments
        if name not in command.commands:
            yield f"no command {name}"
            return
        command = command.commands[name]
    known = options_of(command)
    yield from (f"no option {option}" for option in options_in(arguments) if option not in known)
    words = [part for word in arguments for part in word.split("=", 1)]
    for option, value in itertools.pairwise(words):
        # A word in capitals stands for a value.
        if option.startswith("--") and known.get(option) and re.fullmatch(r"[a-z_]+", value):
            kind = known[option].type_descriptor.annotation
            if isinstance(kind, type) and issubclass(kind, Enum) and value not in {each.value for each in kind}:
                yield f"no value {value}"


def script_of(words):
    """`python FILE` or `python -m MODULE`, without `python`."""
    if re.fullmatch(r"(.*/)?python[\d.]*", words[0]) and len(words) > 1 and words[1:3] != ["-m", "pip"]:
        return tuple(words[1:3] if words[1] == "-m" else words[1:2])
    return None


@functools.cache
def options_of_script(script):
    usage = subprocess.run([sys.executable, *script, "--help"], cwd=ROOT, capture_output=True, text=True).stdout
    return set(re.findall(r"--[\w-]+", usage))


def is_an_option_of_the_page(option, page):
    """One that stands alone is Codalta's, or belongs to a script that the page runs."""
    scripts = filter(None, map(script_of, commands(page)))
    return option in options_anywhere(CODALTA) or any(option in options_of_script(script) for script in scripts)


def command_faults(words, page):
    program, arguments = words[0].rpartition("/")[2], words[1:]
    if program == "codalta":
        yield from codalta_faults(arguments)
    elif script := script_of(words):
        if script[0] == "-m" and not find_spec(script[1]):
            yield f"no module {script[1]}"
        yield from (f"no option {each}" for each in options_in(words) if each not in options_of_script(script))
    elif program == "make":
        targets = [word for word in arguments if re.fullmatch(r"[a-z][\w-]*", word)]
        yield from (f"no target {target}" for target in targets if target not in TARGETS)
    elif program == "pip":
        extras = re.findall(r"[\w-]+", " ".join(re.findall(r"\[(.*?)\]", " ".join(arguments))))
        yield from (f"no extra {extra}" for extra in extras if extra not in EXTRAS)
    elif program.startswith("--"):
        yield from (f"no option {each}" for each in options_in(words) if not is_an_option_of_the_page(each, page))
    # To kubectl, deploy/NAME is a Deployment.
    if program != "kubectl":
        paths = filter(FILE_IN_THE_REPOSITORY.fullmatch, words)
        yield from (f"no file {path}" for path in paths if not (ROOT / path).exists())


def anchors(page):
    """As GitHub makes them."""
    slugs = Counter(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in manual.headings(page))
    return {f"{slug}-{number}" if number else slug for slug, count in slugs.items() for number in range(count)}


def link_faults(page):
    for link in manual.links(page):
        parts = urlsplit(link)
        target = page.parent / unquote(parts.path) if parts.path else page
        if parts.scheme:
            continue
        if not target.exists():
            yield f"no page {link}"
        elif parts.fragment and unquote(parts.fragment) not in anchors(target):
            yield f"no anchor {link}"


def setting_faults(page):
    """A name that ends in `_*` stands for a family."""
    for name, family in re.findall(r"\b(CODALTA_\w+)(\*?)", page.read_text(encoding="utf-8")):
        if not any(each == name or (family and each.startswith(name)) for each in SETTINGS):
            yield f"no setting {name}"


def faults(page):
    found = [f"{fault} (in `{' '.join(words)}`)" for words in commands(page) for fault in command_faults(words, page)]
    return [*found, *link_faults(page), *setting_faults(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_what_a_page_names_exists(page):
    assert faults(page) == []


def test_another_page_links_to_every_page():
    targets = ((page, urlsplit(link).path) for page in PAGES for link in manual.links(page))
    linked = {(page.parent / path).resolve() for page, path in targets if path}
    assert {page.resolve() for page in PAGES if page.parent.name == "docs"} <= linked


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("`codalta stats`", "no command stats"),
        ("`codalta export xml`", "no command xml"),
        ("```sh\nCODALTA_PACK=x .venv/bin/codalta status \\\n  --all  # everything\n```", "no option --all"),
        ("| a |\n|---|\n| `kubectl exec deploy/x -- codalta retry --reason=bored` |", "no value bored"),
        ("Add `--keep-walking`.", "no option --keep-walking"),
        ("`python -m codalta.nothing`", "no module codalta.nothing"),
        ("`python benchmarks/nothing.py`", "no file benchmarks/nothing.py"),
        ("`python -m venv --nothing`", "no option --nothing"),
        ("`make coffee`", "no target coffee"),
        ("`pip install '.[gpu,tpu]'`", "no extra tpu"),
        ("Set CODALTA_FHIR_ULR.", "no setting CODALTA_FHIR_ULR"),
        ("[a](other.md)", "no page other.md"),
        ("![a](other.png)", "no page other.png"),
        ("# Coders' `page`\n[a](#coders-page) [b](page.md#coder-page)", "no anchor page.md#coder-page"),
    ],
)
def test_a_planted_fault_is_found(tmp_path, text, fault):
    (tmp_path / "page.md").write_text(text)
    assert [each.partition(" (in ")[0] for each in faults(tmp_path / "page.md")] == [fault]
