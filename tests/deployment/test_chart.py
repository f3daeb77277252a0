"""What the chart renders, and what it refuses."""

import json
from importlib.metadata import version

import pytest

from codalta_worker.settings import Settings, variable
from tests.deployment.tools import CHART, EVERYTHING, GPU, attempt, pod_specs, render, run

# The chart sets these itself, or leaves them as the image has them.
FIXED = {"data_dir", "site_dir", "pack", "device", "host", "require_postgresql", "heartbeat_file"}
FIXED |= {"mllp_port", "http_port", "metrics_port", "outbox"}


def containers(*values):
    return {component: spec["containers"][0] for component, spec in pod_specs(render(*values)).items()}


def env(container):
    variables = {each["name"]: each.get("value") for each in container["env"]}
    assert len(variables) == len(container["env"])
    return variables


def test_the_chart_lints_and_names_this_version():
    run("helm", "lint", "--strict", CHART, *EVERYTHING)
    assert {each["image"] for each in containers().values()} == {f"codalta:{version('codalta')}"}


def test_the_schema_offers_every_setting_and_keeps_secrets_out_of_values():
    expected = {"plainSetting": set(), "secretSetting": set(), "fileSetting": set()}
    for name, field in Settings.model_fields.items():
        annotation = str(field.annotation)
        kind = (
            "secretSetting" if "SecretStr" in annotation else "fileSetting" if "Path" in annotation else "plainSetting"
        )
        if name not in FIXED:
            expected[kind].add(variable(name))
    definitions = json.loads((CHART / "values.schema.json").read_text())["definitions"]
    offered = {kind: {name for name in definitions[kind]["enum"] if name.startswith("CODALTA_")} for kind in expected}
    assert offered == expected, "list each new setting in helm/codalta/values.schema.json"


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ("coding.replica=2", "'replica' not allowed"),
        ("coding.gpu.enabled=yes", "want boolean"),
        ("settings.CODALTA_FHIR_ULR=https://fhir.example.org", "CODALTA_FHIR_ULR"),
        ("settings.CODALTA_FHIR_URL=", "CODALTA_FHIR_URL"),
        ("settings.CODALTA_DATABASE_URL=sqlite:////tmp/ledger", "CODALTA_DATABASE_URL"),
        ("secretSettings.CODALTA_DATABASE_URL=null", "CODALTA_DATABASE_URL"),
        ("secretSettings.CODALTA_FHIR_URL=null", "codes would go nowhere"),
        ("settings.CODALTA_HL7_TARGET=engine", "CODALTA_HL7_TARGET"),
        ("networkPolicy.egress[0].port=5432", "'port' not allowed"),
        ("ingress.enabled=true", "ingress.host"),
        ("coding.autoscaling.enabled=true,coding.autoscaling.minReplicas=9", "above maxReplicas"),
    ],
)
def test_wrong_values_are_refused_by_name(values, complaint):
    result = attempt("helm", "template", CHART, "--set", values)
    assert result.returncode == 1
    assert complaint in result.stderr


def test_settings_reach_the_pods_as_they_were_written(tmp_path):
    (tmp_path / "values.yaml").write_text(
        "settings:\n"
        "  CODALTA_MAX_MESSAGE_BYTES: 32000000\n"
        "  CODALTA_POLL: false\n"
        "  CODALTA_LEASE_SECONDS: 600.5\n"
        "  CODALTA_FHIR_URL: https://fhir.example.org/r4\n"
        '  CODALTA_DOCUMENT_TYPES: |-\n    Alta: "cirugía"\n    $(HOME) {{ x }}\n'
    )
    values = ("--values", tmp_path / "values.yaml")
    variables = env(containers(*values)["coding"])
    assert variables["CODALTA_MAX_MESSAGE_BYTES"] == "32000000"
    assert variables["CODALTA_POLL"] == "false"
    assert variables["CODALTA_FHIR_URL"] == "https://fhir.example.org/r4"
    assert variables["CODALTA_DOCUMENT_TYPES"] == 'Alta: "cirugía"\n$$(HOME) {{ x }}'
    assert pod_specs(render(*values))["coding"]["terminationGracePeriodSeconds"] > 3 * 600.5


HL7 = "--set=settings.CODALTA_HL7_TARGET=engine.example.org:6661"


def test_a_hospital_without_a_fhir_server_sends_hl7_and_keeps_no_outbox():
    variables = env(containers(HL7, "--set=secretSettings.CODALTA_FHIR_URL=null")["delivery"])
    assert (variables["CODALTA_HL7_TARGET"], variables["CODALTA_OUTBOX"]) == ("engine.example.org:6661", "false")
    assert "CODALTA_FHIR_URL" not in variables
    assert "CODALTA_OUTBOX" not in env(containers(HL7)["delivery"])


def test_the_hl7_targets_port_is_opened_unless_a_narrower_rule_has_it():
    def rules(*values):
        egress = render(HL7, *values)["NetworkPolicy", "codalta"]["spec"]["egress"]
        return [rule for rule in egress if {"port": 6661} in rule["ports"]]

    narrow = {"ports": [{"port": 6661}], "to": [{"ipBlock": {"cidr": "192.0.2.1/32"}}]}
    assert rules() == [{"ports": [{"port": 6661}]}]
    assert rules(f"--set-json=networkPolicy.egress={json.dumps([narrow])}") == [narrow]


def test_a_listener_that_codes_texts_has_the_workers_pack():
    every = containers(*EVERYTHING)
    assert env(every["listener"])["CODALTA_PACK"] == env(every["coding"])["CODALTA_PACK"]
    assert "CODALTA_PACK" not in env(containers(*EVERYTHING, "--set=settings.CODALTA_CODE_REQUESTS=0")["listener"])


def test_the_grace_period_follows_the_default_lease():
    assert pod_specs(render())["coding"]["terminationGracePeriodSeconds"] == 3 * Settings().lease_seconds + 30


def test_only_coding_workers_take_the_gpu():
    specs, every = pod_specs(render(*GPU)), containers(*GPU)
    coding = every.pop("coding")
    assert coding["image"].endswith("-gpu")
    assert coding["resources"]["limits"] == {"memory": "11Gi", "nvidia.com/gpu": 1}
    assert env(coding)["CODALTA_DEVICE"] == "cuda"
    assert specs["coding"]["runtimeClassName"] == "nvidia"
    assert [each["key"] for each in specs["coding"]["tolerations"]] == ["dedicated", "nvidia.com/gpu"]
    assert "gpu" not in json.dumps(every)


def test_the_doctor_can_be_scheduled_when_coding_is_confined_to_tainted_gpu_nodes():
    pools = "--set=coding.nodeSelector.pool=gpu,delivery.nodeSelector.pool=general"
    doctor = pod_specs(render(*GPU, pools))["doctor"]
    assert doctor["nodeSelector"] == {"pool": "general"}
    assert "runtimeClassName" not in doctor
    assert doctor["containers"][0]["resources"]["limits"] == {"memory": "11Gi"}


def test_pods_are_read_only_and_get_only_the_secrets_that_they_use():
    every = containers(*EVERYTHING)
    assert all(each["securityContext"]["readOnlyRootFilesystem"] for each in every.values())
    listeners_own = {"CODALTA_API_TOKEN", "CODALTA_MLLP_TLS_KEY", "CODALTA_HTTP_TLS_KEY", "CODALTA_OIDC_CLIENT_SECRET"}
    assert listeners_own <= set(env(every["listener"]))
    for worker in ("coding", "delivery"):
        assert not listeners_own & set(env(every[worker]))
    secrets = [each["name"] for each in every["migration"]["env"] if "secretKeyRef" in each.get("valueFrom", {})]
    assert secrets == ["CODALTA_DATABASE_URL"]


def test_by_default_only_the_own_namespace_reaches_mllp():
    rules = render()["NetworkPolicy", "codalta"]["spec"]["ingress"]
    peers = {rule["ports"][0]["port"]: rule["from"] for rule in rules}
    assert set(peers) == {port["containerPort"] for each in containers().values() for port in each.get("ports", [])}
    assert peers[2575] == [{"podSelector": {}}]


def test_selectors_and_references_find_their_objects():
    objects = render(*EVERYTHING)
    templates = {name: each["spec"]["template"] for (kind, name), each in objects.items() if kind == "Deployment"}

    def selected(selector):
        return {name for name, pod in templates.items() if selector.items() <= pod["metadata"]["labels"].items()}

    for name in ("mllp", "http"):
        assert selected(objects["Service", f"codalta-{name}"]["spec"]["selector"]) == {"codalta-listener"}
    budget = objects["PodDisruptionBudget", "codalta-listener"]["spec"]
    assert selected(budget["selector"]["matchLabels"]) == {"codalta-listener"}
    assert selected(objects["NetworkPolicy", "codalta"]["spec"]["podSelector"]["matchLabels"]) == set(templates)
    metrics = objects["Service", "codalta-metrics"]
    assert selected(metrics["spec"]["selector"]) == set(templates)
    monitored = objects["ServiceMonitor", "codalta"]["spec"]["selector"]["matchLabels"]
    assert monitored.items() <= metrics["metadata"]["labels"].items()
    for name in ("codalta-coding", "codalta-delivery"):
        scaler = objects["ScaledObject", name]["spec"]
        assert "replicas" not in objects["Deployment", scaler["scaleTargetRef"]["name"]]["spec"]
        assert ("TriggerAuthentication", scaler["triggers"][0]["authenticationRef"]["name"]) in objects
    (rule,) = objects["Ingress", "codalta"]["spec"]["rules"]
    routes = {path["path"]: path["backend"]["service"]["name"] for path in rule["http"]["paths"]}
    assert routes == dict.fromkeys(("/fhir", "/api", "/review"), "codalta-http")
    assert env(containers(*EVERYTHING)["listener"])["CODALTA_PUBLIC_URL"] == f"https://{rule['host']}"
