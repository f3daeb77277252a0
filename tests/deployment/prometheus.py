"""A real Prometheus, configured from the chart's ServiceMonitor and PrometheusRule as the operator would."""

import json
import math

import httpx2

from tests.deployment import tools
from tests.support.servers import PATIENCE, Process, accepts, free_port

_RELABELLING = {"sourceLabels": "source_labels", "targetLabel": "target_label"}


class Prometheus(Process):
    def __init__(self, objects, pods, site):
        self._port = free_port()
        (site.folder / "rules.yaml").write_text(json.dumps(objects["PrometheusRule", "codalta"]["spec"]))
        endpoints = objects["ServiceMonitor", "codalta"]["spec"]["endpoints"]
        config = {
            # A scrape may take as long as the interval, so a shorter one would fail on a busy machine.
            "global": {"scrape_interval": "5s", "evaluation_interval": "5s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [_scrape(endpoint, objects, pods, site) for endpoint in endpoints],
        }
        (site.folder / "prometheus.yaml").write_text(json.dumps(config))
        command = [
            tools.program("prometheus"),
            "--config.file=prometheus.yaml",
            "--storage.tsdb.path=samples",
            f"--web.listen-address=127.0.0.1:{self._port}",
        ]
        super().__init__(command, site.folder / "prometheus.log", cwd=site.folder)

    def ready(self):
        return accepts(self._port) and self._get("/-/ready").is_success

    def api(self, path, **parameters):
        answer = self._get(f"/api/v1/{path}", **parameters).json()
        assert answer["status"] == "success", (parameters, answer)
        return answer["data"]

    def values(self, query):
        """NaN, which a panel shows as nothing, is left out."""
        numbers = (float(row["value"][1]) for row in self.api("query", query=query)["result"])
        return list(filter(math.isfinite, numbers))

    def _get(self, path, **parameters):
        url = f"http://127.0.0.1:{self._port}{path}"
        return httpx2.get(url, params=parameters, verify=False, trust_env=False, timeout=PATIENCE)


def _scrape(endpoint, objects, pods, site):
    ports = {port["name"]: port["targetPort"] for port in objects["Service", "codalta-metrics"]["spec"]["ports"]}
    port = ports[endpoint["port"]]
    label = "__meta_kubernetes_pod_label_app_kubernetes_io_component"
    config = {
        "job_name": endpoint["port"],
        "scheme": endpoint["scheme"],
        "static_configs": [
            {"targets": [f"127.0.0.1:{pod.ports[port]}"], "labels": {label: pod.container["name"]}}
            for pod in pods
            if port in pod.ports
        ],
        "relabel_configs": [
            {_RELABELLING.get(name, name): value for name, value in step.items()} for step in endpoint["relabelings"]
        ],
    }
    if tls := endpoint.get("tlsConfig"):
        secret, file = tls["ca"]["secret"], site.folder / "scrape-ca.crt"
        file.write_text(site.secrets[secret["name"]][secret["key"]])
        config["tls_config"] = {"ca_file": str(file), "server_name": tls["serverName"]}
    return config
