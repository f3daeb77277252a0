"""The programs that .ci/install-deployment-tools installs, and the chart as Helm renders it."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.support.needs import missing
from tests.support.servers import PATIENCE

ROOT = Path(__file__).parents[2]
CHART = ROOT / "helm" / "codalta"
EVERYTHING = ("--values", CHART / "ci" / "everything-values.yaml")
GPU = ("--values", CHART / "ci" / "gpu-values.yaml")

_INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "codalta" / "deployment-tools" / "bin"


def program(name):
    return shutil.which(name, path=_INSTALLED) or shutil.which(name) or missing(name)


def attempt(name, *arguments, env=None, **options):
    """Runs in a bare environment, so that a developer's own cluster is out of reach."""
    command = [program(name), *map(str, arguments)]
    with tempfile.TemporaryDirectory() as home:
        bare = {"PATH": os.environ["PATH"], "HOME": home, "KUBECONFIG": os.devnull} | (env or {})
        return subprocess.run(command, env=bare, capture_output=True, text=True, timeout=PATIENCE, **options)


def run(name, *arguments, **options):
    result = attempt(name, *arguments, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@functools.cache
def manifest(*arguments):
    return run("helm", "template", "codalta", CHART, "--namespace", "clinic", *arguments)


def render(*arguments):
    """The chart's objects, hooks included, by kind and name."""
    objects = [each for each in yaml.safe_load_all(manifest(*arguments)) if each]
    named = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    assert len(named) == len(objects)
    return named


def pod_specs(objects):
    """By component."""
    pods = [each["spec"]["template"] for (kind, _), each in objects.items() if kind in ("Deployment", "Job")]
    pods += [each for (kind, _), each in objects.items() if kind == "Pod"]
    return {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod["spec"] for pod in pods}
