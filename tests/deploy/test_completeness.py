"""A service or setting that is added to the code must be added to Compose and the chart."""

import json
import re

import pytest
from pydantic.alias_generators import to_camel

from cuecard.settings import Settings
from cuecard_cli.main import ServiceName
from testkit.harness import servers
from tests.support.project import CHART_DIRECTORY, REPOSITORY_ROOT, yaml

SERVICES = {
    file.parent.name.removeprefix("cuecard_")
    for file in REPOSITORY_ROOT.glob("services/*/service.py")
}
COMPOSE_SERVICES = yaml.load(REPOSITORY_ROOT / "docker-compose.yml")["services"]
VALUES = yaml.load(CHART_DIRECTORY / "values.yaml")
SCHEMA = json.loads((CHART_DIRECTORY / "values.schema.json").read_text())["properties"]
DOCKERFILE = (REPOSITORY_ROOT / "deploy/Dockerfile").read_text()
# `url` is for clients and `data_dir` is for SQLite, so a deployment sets neither.
DEPLOYED_SETTINGS = sorted(set(Settings.model_fields) - {"url", "data_dir"})


def test_every_service_is_deployed_scraped_and_has_an_alert():
    (job,) = yaml.load(REPOSITORY_ROOT / "deploy/prometheus/prometheus.yml")["scrape_configs"]
    alerts = (REPOSITORY_ROOT / "deploy/prometheus/alerts.yml").read_text()
    commands = [service.get("command", []) for service in COMPOSE_SERVICES.values()]
    assert set(ServiceName) == SERVICES
    assert {command[2] for command in commands if command[1:2] == ["serve"]} == SERVICES
    assert set(VALUES["services"]) == set(SCHEMA["services"]["properties"]) == SERVICES
    assert set(job["dns_sd_configs"][0]["names"]) == SERVICES
    assert set(re.findall(r'cuecard_ready{service="(\w+)"', alerts)) == SERVICES


@pytest.mark.parametrize("setting", sorted(set(DEPLOYED_SETTINGS) - {"ca_file"}))
def test_compose_exposes_every_setting(setting):
    """`ca_file` is exempt: the stack's NATS and Redis are on a private network, without TLS."""
    variable = f"CUECARD_{setting.upper()}"
    assert (
        all(variable in COMPOSE_SERVICES[service]["environment"] for service in SERVICES)
        or f"{variable}=" in DOCKERFILE
        or f'"{variable.lower()}"' in (REPOSITORY_ROOT / "deploy/make_secrets.py").read_text()
    )


@pytest.mark.parametrize("setting", DEPLOYED_SETTINGS)
def test_the_chart_exposes_every_setting(setting):
    variable = f"CUECARD_{setting.upper()}"
    assert (
        to_camel(setting) in VALUES["settings"]
        or f"{variable}=" in DOCKERFILE
        or variable in (CHART_DIRECTORY / "templates/_environment.tpl").read_text()
    )


def test_compose_and_the_chart_expose_no_unknown_setting():
    assert set(VALUES["settings"]) == set(SCHEMA["settings"]["properties"])
    assert set(VALUES["settings"]) <= set(map(to_camel, Settings.model_fields))
    known_variables = {
        f"CUECARD_{name.upper()}" for name in [*Settings.model_fields, "secrets_dir"]
    }
    assert set(COMPOSE_SERVICES["web"]["environment"]) <= known_variables


def test_compose_publishes_only_on_loopback_and_supervises_long_running_services():
    for name, service in COMPOSE_SERVICES.items():
        if name != "https":
            assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        if name not in ("secrets", "models"):
            assert service["restart"] == "unless-stopped"
            assert service["healthcheck"]


def test_compose_the_chart_and_the_tests_pin_the_same_servers():
    assert COMPOSE_SERVICES["nats"]["image"] == VALUES["nats"]["image"] == servers.NATS_IMAGE
    assert COMPOSE_SERVICES["redis"]["image"] == VALUES["redis"]["image"] == servers.REDIS_IMAGE
