import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml
from tiny_bundle import DARK, RED, YELLOW, photo

MONITORING = Path(__file__).parents[2] / "serving/monitoring"
needs_prometheus = pytest.mark.skipif(not shutil.which("prometheus"), reason="needs prometheus and promtool")


def test_counts_are_exact_across_workers(server):
    expected = {
        ("tagmend_request_seconds_count", ()): 40,
        ("tagmend_decode_seconds_count", ()): 40,
        ("tagmend_queue_seconds_count", ()): 30,
        ("tagmend_batch_size_sum", ()): 30,
        ("tagmend_images_total", (("model", "colours"),)): 30,
        ("tagmend_empty_results_total", ()): 10,
        ("tagmend_tag_fired_total", (("tag", "red"),)): 20,
        ("tagmend_tag_fired_total", (("tag", "green"),)): 10,
        ("tagmend_errors_total", (("cause", "unreadable_image"),)): 10,
        ("tagmend_requests_total", (("status", "200"),)): 30,
    }
    before = {key: server.metric(key[0], **dict(key[1])) for key in expected}
    for body in [photo(RED), photo(YELLOW), photo(DARK), b"junk"] * 10:
        server.http.post("/v1/tag?top_k=3", content=body)
    assert {key: server.metric(key[0], **dict(key[1])) - before[key] for key in expected} == expected
    assert server.metric("tagmend_tag_reference_rate", model="colours", tag="red") == 0.3
    assert server.metric("tagmend_model_info", model="odd") == 1


def test_requests_add_no_series(server):
    before = len(server.samples())
    for index in range(30):
        assert server.http.get(f"/livez/{index}").status_code == 404
        assert server.http.post(f"/v1/tag?model=m{index}", content=b"?").status_code == 404
    assert len(server.samples()) == before


@needs_prometheus
def test_each_alert_fires_on_its_fault_and_not_on_healthy_traffic():
    for check in (["check", "config", MONITORING / "prometheus.yml"], ["test", "rules", "alert_cases.yml"]):
        run = subprocess.run(["promtool", *check], cwd=Path(__file__).parent, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr


@needs_prometheus
def test_every_panel_and_rule_finds_data_in_a_real_prometheus(server, tmp_path, free_port, wait_for):
    config = yaml.safe_load((MONITORING / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "500ms"
    config["rule_files"] = []
    config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{server.port}"]}]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    panels = json.loads((MONITORING / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$__rate_interval", "1m") for panel in panels for target in panel["targets"]]
    queries += re.findall(r"\b(?:tagmend_\w+|up(?={))(?:{.*?})?", (MONITORING / "alerts.yml").read_text())

    def has_data(query):
        for body in (photo(RED), b"junk"):
            server.http.post("/v1/tag", content=body)
        response = httpx.get(f"http://127.0.0.1:{free_port}/api/v1/query", params={"query": query}, trust_env=False)
        assert response.status_code != 400, response.text
        return response.is_success and any(row["value"][1] != "NaN" for row in response.json()["data"]["result"])

    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"]
    with subprocess.Popen([*command, f"--web.listen-address=127.0.0.1:{free_port}"], cwd=tmp_path) as prometheus:
        try:
            for query in queries:
                wait_for(lambda query=query: has_data(query))
        finally:
            prometheus.terminate()


def test_the_compose_file_mounts_what_exists_and_publishes_on_loopback():
    for service in yaml.safe_load((MONITORING / "compose.yaml").read_text())["services"].values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        mounts = [volume.partition(":")[0] for volume in service["volumes"] if volume.startswith("./")]
        assert all((MONITORING / mount).is_file() for mount in mounts)
