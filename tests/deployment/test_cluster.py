"""The chart on a real API server."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.deployment import cluster as clusters
from tests.deployment.tools import CHART, EVERYTHING, GPU, manifest, render
from tests.support.servers import wait_for

VALUES = {"defaults": (), "gpu": GPU, "everything": EVERYTHING + GPU}
DRY_RUN = ("apply", "--dry-run=server", "--warnings-as-errors", "--namespace=clinic", "--filename=-")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with clusters.start(tmp_path_factory.mktemp("cluster")) as started:
        started.add_restricted_namespace("clinic")
        yield started


@pytest.mark.parametrize("values", VALUES)
def test_a_restricted_namespace_admits_every_object(cluster, values):
    admitted = cluster.kubectl(*DRY_RUN, input=manifest(*VALUES[values]))
    assert len(admitted.splitlines()) == len(render(*VALUES[values]))


def test_that_namespace_would_refuse_a_root_user(cluster):
    result = cluster.try_kubectl(*DRY_RUN, input=manifest("--no-hooks", "--set=podSecurityContext.runAsUser=0"))
    assert result.returncode != 0
    assert "runAsUser=0" in result.stderr


@pytest.mark.parametrize("values", VALUES)
def test_install_upgrade_roll_back_and_uninstall(cluster, values):
    cluster.add_restricted_namespace(values)
    release = ("codalta", "--namespace", values, "--no-hooks")

    def deployments():
        return {name: each["spec"] for (_, name), each in cluster.get(values, "deployments").items()}

    notes = cluster.helm("install", *release, CHART, *VALUES[values])
    assert f"codalta-mllp.{values}.svc:2575" in notes
    installed = deployments()
    assert sorted(installed) == ["codalta-coding", "codalta-delivery", "codalta-listener"]

    changes = "--set=image.tag=next,settings.CODALTA_BATCH_SIZE=32,monitoring.dashboards.enabled=true"
    cluster.helm("upgrade", *release, CHART, *VALUES[values], changes)
    for spec in deployments().values():
        (container,) = spec["template"]["spec"]["containers"]
        assert ":next" in container["image"]
        assert {"name": "CODALTA_BATCH_SIZE", "value": "32"} in container["env"]

    cluster.helm("rollback", *release, "1")
    assert deployments() == installed

    cluster.helm("uninstall", *release)
    assert cluster.get(values, "deployments,services,configmaps,networkpolicies,poddisruptionbudgets") == {}


def test_the_migration_hook_holds_back_the_pods_and_leaves_nothing_behind(cluster):
    cluster.add_restricted_namespace("hooked")
    kinds = "jobs,networkpolicies,deployments"
    with ThreadPoolExecutor() as background:
        install = background.submit(cluster.helm, "install", "codalta", CHART, "--namespace=hooked")
        wait_for(lambda: install.done() or cluster.get("hooked", "jobs"), "the hook")
        meanwhile = set(cluster.get("hooked", kinds))
        # What the Job controller would write. test_pods.py runs the Job's command.
        conditions = [{"type": name, "status": "True"} for name in ("SuccessCriteriaMet", "Complete")]
        moment = "2026-01-01T00:00:00Z"
        status = {"succeeded": 1, "startTime": moment, "completionTime": moment, "conditions": conditions}
        patch = ("--subresource=status", "--type=merge", "--patch", json.dumps({"status": status}))
        cluster.kubectl("patch", "job/codalta-migration", "--namespace=hooked", *patch)
        install.result()
    assert meanwhile == {("Job", "codalta-migration"), ("NetworkPolicy", "codalta-migration")}
    names = {name for _, name in cluster.get("hooked", kinds)}
    assert names == {"codalta", "codalta-listener", "codalta-coding", "codalta-delivery"}
