"""The chart, on a real Kubernetes API server. There is no node, so no pod runs."""

import asyncio
import json
import os
import re
import secrets
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from cuecard.settings import Settings
from cuecard_prompt.scenarios.registry import ScenarioRegistry
from cuecard_tools.config import read_tools_file
from testkit.harness.processes import find_free_port, run_child_process
from tests.support.project import CHART_DIRECTORY, get_command_output, require_programs, yaml

pytestmark = require_programs("helm", "kubectl", "kube-apiserver", "etcd")

TEXT_WITH_SPECIAL_CHARACTERS = 'Say "no": {{ user.name }} $(HOME) ž\nSecond line.'
AUTOSCALING_VALUES = {"autoscaling": {"enabled": True}, "nodeSelector": {"pool": "voice"}}
PEER_SELECTORS = [{"podSelector": {"matchLabels": {"app": "peer"}}}]
QUIZ = (
    "name: quiz\ninstructions: Quiz.\nstages:\n- {name: a, ask: Fish, expect: yes_no, answer: no}"
)
VALUE_SETS = {
    "plain": {},
    "full": {
        "settings": {"drafts": False, "historyTokens": 1_000_000, "llmTemperature": 0},
        "tools": {"mcp": {"desk": {"url": "http://desk/mcp", "seconds": 5}}},
        "toolsSecret": "tool-keys",
        "reasoningSecret": "reasoning",
        "moderationSecret": "moderation",
        "scenarios": {
            "quiz": QUIZ,
            "shop": {"greeting": "No", "instructions": TEXT_WITH_SPECIAL_CHARACTERS},
        },
        "services": dict.fromkeys(
            ("web", "audio", "prompt", "gateway", "tools", "vision"), AUTOSCALING_VALUES
        ),
        "avatar": {"claim": "art", "file": "host.vrm"},
        "worlds": {"claim": "floors"},
        "yolo": {"enabled": True},
        "ingress": {"enabled": True, "host": "cuecard.example.org", "className": "nginx"},
        "networkPolicy": {
            "webFrom": PEER_SELECTORS,
            "publishersFrom": PEER_SELECTORS,
            "metricsFrom": [],
        },
        "monitoring": dict.fromkeys(("serviceMonitor", "alerts", "dashboards"), True),
    },
    "external": {
        "existingSecret": "mine",
        "caSecret": "my-ca",
        "image": {"pullSecrets": [{"name": "pull"}]},
        "nats": {"urlSecret": "my-nats"},
        "redis": {"urlSecret": "my-redis"},
        "llm": {"url": "http://models:8000/v1", "keySecret": "my-key"},
        "models": {"existingClaim": "my-models", "accessMode": "ReadWriteMany"},
        "networkPolicy": {"enabled": False},
    },
    "hosted": {
        "settings": {"backend": "openai", "sttUrl": "http://stt/v1", "sttModel": "gpt-transcribe"},
        "openaiSecret": "openai",
        "sttSecret": "stt",
    },
    "gpu": {"llm": {"gpu": {"enabled": True, "image": "llama.cpp:server-cuda"}}},
}


def build_stub_crd(kind):
    """Build a CRD that accepts any content, since the Prometheus Operator's are not available."""
    plural, preserve_unknown_fields = (
        f"{kind.lower()}s",
        {"x-kubernetes-preserve-unknown-fields": True},
    )
    schema = {"openAPIV3Schema": {"type": "object", **preserve_unknown_fields}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def run_on_cluster(tmp_path_factory):
    """Start etcd and an API server, and yield a function that runs a command against it."""
    directory, token = tmp_path_factory.mktemp("kube"), secrets.token_hex()
    etcd_url, peer_url = (f"http://127.0.0.1:{find_free_port()}" for _ in range(2))
    port = find_free_port()
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (directory / "key.pem").write_bytes(key)
    (directory / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "insecure-skip-tls-verify": True}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    yaml.dump(config, directory / "config")
    env = os.environ | {"KUBECONFIG": str(directory / "config"), "KUBECACHEDIR": str(directory)}
    etcd_command = (
        f"etcd --listen-client-urls {etcd_url} --advertise-client-urls {etcd_url} "
        f"--listen-peer-urls {peer_url} --unsafe-no-fsync"
    )
    api_command = (
        f"kube-apiserver --etcd-servers {etcd_url} --bind-address 127.0.0.1 --secure-port {port} "
        "--advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir . "
        "--token-auth-file tokens.csv --service-cluster-ip-range 10.96.0.0/16 "
        "--service-account-issuer test --service-account-key-file key.pem "
        "--service-account-signing-key-file key.pem"
    )

    def is_ready():
        command = ["kubectl", "get", "--raw", "/readyz"]
        return subprocess.run(command, env=env, capture_output=True).returncode == 0

    def run_command(*command, stdin=None):
        return get_command_output(*command, env=env, input=stdin)

    with (
        run_child_process(etcd_command.split(), directory / "etcd.log"),
        run_child_process(api_command.split(), directory / "api.log") as api,
    ):
        api.wait_until(is_ready)
        for kind in ("ServiceMonitor", "PrometheusRule"):
            run_command("kubectl", "create", "-f", "-", stdin=json.dumps(build_stub_crd(kind)))
        run_command("kubectl", "wait", "--for=condition=established", "crd", "--all")
        yield run_command


def render_chart(values):
    return get_command_output(
        "helm", "template", "demo", CHART_DIRECTORY, "-f", "-", input=json.dumps(values)
    )


def render_manifests(values):
    return {
        (manifest["kind"], manifest["metadata"]["name"]): manifest
        for manifest in yaml.load_all(render_chart(values))
        if manifest
    }


@pytest.mark.parametrize("name", VALUE_SETS)
def test_the_chart_lints_validates_strictly_installs_and_upgrades(run_on_cluster, name):
    def install(values):
        command = ["helm", "upgrade", "--install", "demo", CHART_DIRECTORY, "-n", name, "-f", "-"]
        run_on_cluster(*command, stdin=json.dumps(values))
        secrets_json = run_on_cluster(
            "kubectl", "get", "secrets", "-n", name, "-l", "!owner", "-o", "json"
        )
        return [secret["data"] for secret in json.loads(secrets_json)["items"]]

    values = VALUE_SETS[name]
    run_on_cluster("helm", "lint", "--strict", CHART_DIRECTORY, "-f", "-", stdin=json.dumps(values))
    run_on_cluster("kubectl", "create", "namespace", name)
    run_on_cluster(
        "kubectl", "label", "namespace", name, "pod-security.kubernetes.io/warn=restricted"
    )
    strict_flags = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"]
    run_on_cluster(
        "kubectl", "create", "-n", name, *strict_flags, "-f", "-", stdin=render_chart(values)
    )

    generated_secrets = install(values)
    assert len(generated_secrets) == (0 if "existingSecret" in values else 1)
    assert install(values | {"image": {"tag": "next"}}) == generated_secrets
    web = run_on_cluster(
        "kubectl", "get", "deployment", "demo-cuecard-web", "-n", name, "-o", "json"
    )
    assert "cuecard:next" in web


@pytest.mark.parametrize(
    "values",
    [
        {"setings": {}},
        {"settings": {"threads": 0}},
        {"settings": {"robot": "a.*"}},
        {"ingress": {"enabled": True}},
        {"settings": {"backend": "openai"}},
        {"llm": {"gpu": {"enabled": True}}},
        {"scenarios": {"a.b": {"instructions": "x"}}},
        {"scenarios": {"a": {"greeting": "x"}}},
    ],
    ids=str,
)
def test_invalid_values_are_rejected(values):
    with pytest.raises(AssertionError, match="schema"):
        render_chart(values)


def test_values_reach_the_services_unchanged(tmp_path, monkeypatch):
    manifests = render_manifests(VALUE_SETS["full"])
    (prompt,) = manifests["Deployment", "demo-cuecard-prompt"]["spec"]["template"]["spec"][
        "containers"
    ]
    for variable in prompt["env"]:
        monkeypatch.setenv(variable["name"], variable.get("value", "secret"))
    for file, text in manifests["ConfigMap", "demo-cuecard-scenarios"]["data"].items():
        (tmp_path / file).write_text(text, encoding="utf-8")
    settings = Settings(scenarios_dir=tmp_path)
    assert settings.drafts is False
    assert settings.history_tokens == 10**6
    assert settings.llm_temperature == 0
    asyncio.run((registry := ScenarioRegistry(settings)).refresh())
    assert registry.require_scenario("quiz").stages[0].answer == "no"
    shop = registry.require_scenario("shop")
    assert shop.greeting == "No"
    assert shop.instructions == TEXT_WITH_SPECIAL_CHARACTERS
    (file := tmp_path / "tools").write_text(
        manifests["ConfigMap", "demo-cuecard-tools"]["data"]["tools.yaml"]
    )
    assert read_tools_file(Settings(tools_file=file)).mcp["desk"].seconds == 5


def test_only_vision_gets_the_yolo_image():
    manifests = render_manifests(VALUE_SETS["full"])
    for marker in ("cuecard:0.1.0-yolo", "CUECARD_OBJECT_MODEL"):
        assert [name for (_, name), manifest in manifests.items() if marker in str(manifest)] == [
            "demo-cuecard-vision"
        ]


def test_only_robot_gets_the_worlds_and_it_can_reach_the_servers_and_a_rosbridge():
    manifests = render_manifests(VALUE_SETS["full"])
    for marker in ("'floors'", "'mountPath': '/worlds'", "CUECARD_WORLDS_DIR", "PYTHONPATH"):
        assert [name for (_, name), manifest in manifests.items() if marker in str(manifest)] == [
            "demo-cuecard-robot"
        ]
    assert "CUECARD_WORLDS_DIR" not in render_chart({})
    for server in ("nats", "redis"):
        assert "'robot'" in str(manifests["NetworkPolicy", f"demo-cuecard-{server}"]["spec"])
    assert manifests["NetworkPolicy", "demo-cuecard-robot"]["spec"]["policyTypes"] == ["Ingress"]


def test_only_web_gets_the_token_and_an_empty_peer_list_denies_all_ingress():
    manifests = render_manifests(VALUE_SETS["full"])
    matching_names = [
        name for (kind, name), manifest in manifests.items() if "CUECARD_TOKEN" in str(manifest)
    ]
    assert matching_names == ["demo-cuecard-web"]
    assert "ingress" not in manifests["NetworkPolicy", "demo-cuecard-audio"]["spec"]


@pytest.mark.parametrize("failover", [False, True])
def test_the_hosted_backend_has_a_model_server_only_to_fail_over_to(failover):
    hosted_values = VALUE_SETS["hosted"]
    manifests = render_manifests(
        hosted_values | {"settings": hosted_values["settings"] | {"failover": failover}}
    )
    gateway = str(manifests["Deployment", "demo-cuecard-gateway"])
    assert (("Deployment", "demo-cuecard-llm") in manifests) == failover
    assert bool(re.search(r"\bllm\b", gateway)) == failover
    for variable, service in (("OPENAI_API_KEY", "gateway"), ("STT_API_KEY", "audio")):
        matching_names = [
            name for (_, name), manifest in manifests.items() if variable in str(manifest)
        ]
        assert matching_names == [f"demo-cuecard-{service}"]


@pytest.mark.parametrize(("mode", "expected_count"), [("ReadWriteOnce", 4), ("ReadWriteMany", 8)])
def test_pods_that_must_share_a_node_have_no_disruption_budget(mode, expected_count):
    kinds = [kind for kind, _ in render_manifests({"models": {"accessMode": mode}})]
    assert kinds.count("PodDisruptionBudget") == expected_count
