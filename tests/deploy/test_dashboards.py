"""Every dashboard and alert query, on a real Prometheus that scraped a real conversation."""

import asyncio
import json
import math
import re
import statistics

import httpx2
import pytest

from cuecard.bus.nats import NatsBus
from cuecard.bus.rpc import send_request
from cuecard.messages.tools import CallTool, ToolCall
from scripts import dashboards
from testkit.clients.latency_client import open_latency_client
from testkit.datasets.speech import load_clip
from testkit.harness.cluster import run_cluster
from testkit.harness.processes import find_free_port, is_url_ready, run_child_process
from tests.support.client import wait_until_equal
from tests.support.project import REPOSITORY_ROOT, get_command_output, require_programs, yaml

pytestmark = require_programs("prometheus", "promtool")
PROMETHEUS_DIRECTORY = REPOSITORY_ROOT / "deploy" / "prometheus"
CLIPS = ["an4/an442-mmxg-b.wav", "an4/an421-menk-b.wav", "speechocean762/029370239.wav"] * 2
PANELS = {
    panel["title"]: [target["expr"] for target in panel["targets"]]
    for file in dashboards.OUTPUT_DIRECTORY.glob("*.json")
    for panel in json.loads(file.read_text())["panels"]
}


class MonitoredCluster:
    """Queries the Prometheus server that scrapes `cluster`."""

    def __init__(self, url, cluster):
        self.url, self.cluster, self.client_seconds = url, cluster, []

    def query(self, expression):
        expression = re.sub(r"\$(scenario|backend)", ".*", expression).replace("$window", "5m")
        response = httpx2.get(f"{self.url}/api/v1/query", params={"query": expression}).json()
        assert response["status"] == "success", response
        return {
            tuple(series["metric"].values()): float(series["value"][1])
            for series in response["data"]["result"]
        }

    def wait_for_result(self, expression, expected):
        asyncio.run(wait_until_equal(lambda: asyncio.to_thread(self.query, expression), expected))


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory, small_models, data):
    async def measure_turn_latencies():
        seconds = []
        async with (
            open_latency_client(cluster.url, quiet_seconds=0.6) as client,
            NatsBus.open(cluster.nats_url) as bus,
        ):
            for index, clip in enumerate(CLIPS):
                await send_request(
                    bus, CallTool(call=ToolCall(id=f"c{index}", tool="clock", arguments={}))
                )
                seconds.append(
                    (await client.speak_clip(load_clip(data / "speech" / clip))).latency_seconds
                )
        return seconds

    directory, address = tmp_path_factory.mktemp("prometheus"), f"127.0.0.1:{find_free_port()}"
    with run_cluster(directory, small_models | {"reply_tokens": 8}) as cluster:
        targets = [replica.url.removeprefix("http://") for replica in cluster.replicas]
        config = {
            "global": {"scrape_interval": "500ms"},
            "scrape_configs": [{"job_name": "cuecard", "static_configs": [{"targets": targets}]}],
        }
        yaml.dump(config, directory / "prometheus.yml")
        command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        with run_child_process(
            [*command, f"--web.listen-address={address}"], directory / "log"
        ) as process:
            process.wait_until(lambda: is_url_ready(f"http://{address}/-/ready"))
            prometheus = MonitoredCluster(f"http://{address}", cluster)
            prometheus.wait_for_result("sum(cuecard_ready)", {(): len(targets)})
            prometheus.client_seconds = asyncio.run(measure_turn_latencies())
            prometheus.wait_for_result(
                "sum(cuecard_voice_to_voice_seconds_count)", {(): len(CLIPS)}
            )
            yield prometheus


def test_the_dashboards_match_their_script():
    for path, text in dashboards.render_dashboards().items():
        assert path.read_text() == text, "run `make generated`"


def test_prometheus_accepts_the_shipped_configuration():
    assert "9 rules found" in get_command_output(
        "promtool", "check", "config", PROMETHEUS_DIRECTORY / "prometheus.yml"
    )


@pytest.mark.parametrize("title", PANELS)
def test_every_query_of_a_panel_returns_numbers(prometheus, title):
    for expression in PANELS[title]:
        values = prometheus.query(expression).values()
        assert values
        assert all(map(math.isfinite, values))


def test_stage_latencies_add_up_to_the_latency_that_the_client_measured(prometheus):
    stage_seconds = sum(
        prometheus.query(expression)[()] for expression in PANELS["Where the mean turn goes"]
    )
    client_seconds = statistics.mean(prometheus.client_seconds)
    print(f"stages {stage_seconds:.3f} s, client {client_seconds:.3f} s")
    assert stage_seconds == pytest.approx(client_seconds, rel=0.1)


def test_no_metric_has_a_label_of_unbounded_cardinality(prometheus):
    response = httpx2.get(
        f"{prometheus.url}/api/v1/labels", params={"match[]": '{__name__=~"cuecard.*"}'}
    )
    label_names = set(response.json()["data"]) - {"__name__", "instance", "job", "le"}
    assert label_names == {
        *("backend", "event", "kind", "model", "outcome", "reason"),
        *("scenario", "service", "stage", "tool", "check", "required"),
    }


def test_alerts_query_real_series_and_a_stopped_service_fires_one(prometheus):
    (group,) = yaml.load(PROMETHEUS_DIRECTORY / "alerts.yml")["groups"]
    rules = {rule["alert"]: rule["expr"] for rule in group["rules"]}
    missing_service_query = rules.pop("CuecardServiceMissing")
    for optional in ("Tools", "Vision", "Avatar", "Robot"):
        assert prometheus.query(rules.pop(f"Cuecard{optional}Missing")) == {}
    for expression in rules.values():
        assert prometheus.query(re.sub(r"> [\d.]+$", ">= 0", expression))
    assert prometheus.query(rules["CuecardErrors"]) == prometheus.query(missing_service_query) == {}
    prometheus.cluster.get_replicas("audio")[0].child.process.terminate()
    prometheus.wait_for_result(missing_service_query, {("audio",): 1})
