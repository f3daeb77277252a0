"""The everything-on release at work, watched by a real Prometheus."""

import contextlib
import functools
import json
import re
from types import SimpleNamespace

import pytest

from codalta_worker.demo.samples import reports
from tests.deployment import pods
from tests.deployment.pods import SITE_TERM, Sender, running
from tests.deployment.prometheus import Prometheus
from tests.deployment.tools import EVERYTHING, ROOT, render
from tests.support.messages import encapsulated, mdm
from tests.support.servers import wait_for
from tests.support.service import code_of

JOB = "clinic/codalta"
TEXTS = [*reports().values(), f"DIAGNÓSTICO PRINCIPAL\n{SITE_TERM.capitalize()}."]


def send_a_days_traffic(sender, day):
    for number, text in enumerate(TEXTS):
        assert sender.send(mdm(text, document=f"DOC-{day}-{number}")) == "AA"
    assert sender.send(mdm(TEXTS[-1], document=f"STRANGER-{day}", patient="9999")) == "AA"
    assert sender.send(mdm(document=f"DAMAGED-{day}", body=[encapsulated(b"%PDF-1.7 cut short")])) == "AA"
    assert sender.send(mdm(TEXTS[-1], document=f"NOBODY-{day}", pid={3: ""})) != "AA"
    sender.await_written(day * len(TEXTS))
    newest = sender.http("GET", "/api/documents?state=written").json()[0]
    sender.http("POST", f"/review/{newest['id']}", data={"action": "sign", "version": 1})


def await_scrapes(prometheus, day):
    signs = (
        f"sum(codalta_turnaround_seconds_count) >= {day * len(TEXTS)}",
        f"sum(codalta_batch_size_sum) >= {day * (len(TEXTS) + 1)}",
        f"sum(codalta_reviewed_codes_total) >= {day}",
        f'max(codalta_stalled_documents{{state="held"}}) >= {day}',
    )
    for sign in signs:
        wait_for(functools.partial(prometheus.values, sign), sign)


@pytest.fixture(scope="module")
def release(tmp_path_factory, postgres):
    objects = render(*EVERYTHING)
    with pods.site(tmp_path_factory.mktemp("site"), postgres.new_database()) as site:
        # The replica that takes the traffic has no identity provider, so that the token can sign a document.
        replica = site.pods(*EVERYTHING)["listener"]
        for name in [name for name in replica.env if name.startswith("CODALTA_OIDC_")]:
            del replica.env[name]
        started = [replica, *(pod for pod in site.pods(*EVERYTHING).values() if pod.ports)]
        prometheus = Prometheus(objects, started, site)
        with running(prometheus, *started):
            sender = Sender(replica, site)
            # A rate needs a sample before the traffic and one after it.
            for day in (1, 2):
                send_a_days_traffic(sender, day)
                await_scrapes(prometheus, day)
            yield SimpleNamespace(objects=objects, pods=started, site=site, prometheus=prometheus)


def dashboards(release):
    maps = (each for (kind, _), each in release.objects.items() if kind == "ConfigMap")
    return [json.loads(text) for each in maps for text in each["data"].values()]


def panel_queries(release):
    """With Grafana's variables filled in."""
    panels = [panel for dashboard in dashboards(release) for panel in dashboard["panels"]]
    variables = {"$job": JOB, "$__rate_interval": "30m", "$__range": "1h"}
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    return [re.sub(r"\$\w+", lambda name: variables[name[0]], query) for query in queries]


def without_data(prometheus, queries):
    """Each gets many chances, since a scrape that times out hides its series until the next."""
    remaining = list(queries)

    def answered():
        remaining[:] = [query for query in remaining if not prometheus.values(query)]
        return not remaining

    with contextlib.suppress(TimeoutError):
        wait_for(answered, "data", seconds=90)
    return remaining


def test_probes_pass_over_tls_and_the_site_folder_is_used(release):
    assert all(pod.probe("livenessProbe") for pod in release.pods)
    assert [pod.probe("readinessProbe") for pod in release.pods if "http" in pod.ports] == [True, True]
    assert "K35.80" in map(code_of, release.site.fhir.of_type("Condition"))


def test_every_dashboard_query_returns_data(release):
    assert [dashboard["uid"] for dashboard in dashboards(release)] == ["codalta-operations", "codalta-quality"]
    assert without_data(release.prometheus, panel_queries(release)) == []


def test_the_dashboards_offer_this_installation(release):
    for dashboard in dashboards(release):
        (query,) = (each["query"] for each in dashboard["templating"]["list"] if each["name"] == "job")
        metric = re.fullmatch(r"label_values\((\w+), job\)", query)[1]
        assert release.prometheus.api("label/job/values", **{"match[]": metric}) == [JOB]


def test_every_selector_of_an_alert_or_panel_matches_a_real_series(release):
    """A misspelt name or label gives no error: an alert that never fires, or a line that is never drawn."""
    rules = [rule for group in release.prometheus.api("rules")["groups"] for rule in group["rules"]]
    queries = [rule["query"] for rule in rules] + panel_queries(release)
    selectors = {selector for query in queries for selector in re.findall(r"\w+\{[^}]*\}", query)}
    assert rules
    assert all(f'job="{JOB}"' in selector for selector in selectors)
    assert without_data(release.prometheus, sorted(selectors)) == []


def test_a_refused_message_raises_its_alert_with_a_link(release):
    def raised():
        alerts = release.prometheus.api("alerts")["alerts"]
        return [alert for alert in alerts if alert["labels"]["alertname"] == "CodaltaMessagesRefused"]

    (alert,) = wait_for(raised, "the alert")
    assert alert["state"] == "firing"
    assert alert["annotations"]["summary"].startswith("A message over mllp was refused as missing")
    assert alert["annotations"]["runbook_url"] == "https://wiki.example.org/codalta/runbook#codaltamessagesrefused"


def test_the_manual_lists_every_metric_and_no_label_holds_a_senders_words(release):
    series = release.prometheus.api("series", **{"match[]": '{__name__=~"codalta_.*"}'})
    exported = {re.sub(r"_(bucket|sum|count)$", "", each["__name__"]) for each in series}
    assert exported == set(re.findall(r"^\| `(codalta_\w+)`", (ROOT / "docs" / "runbook.md").read_text(), re.M))
    assert not re.search(r"DOC-|PRUEBA|HOSPITAL|K35", json.dumps(series))
