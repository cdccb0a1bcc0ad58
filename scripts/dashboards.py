"""Writes the Grafana dashboards in deploy/grafana/dashboards: `make generated`."""

import json
from pathlib import Path
from typing import Any

from cuecard.observability.metrics import LATENCY_STAGES

type Json = dict[str, Any]

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "deploy" / "grafana" / "dashboards"
DATA_SOURCE = {"type": "prometheus", "uid": "${source}"}
SELECTED_LABELS = 'scenario=~"$scenario", backend=~"$backend"'
# Turns are seconds apart, so a window as short as a few scrapes would be mostly empty.
RATE_WINDOW = "[$window]"
VOICE_TO_VOICE_METRIC = "cuecard_voice_to_voice_seconds"
STAGE_METRIC = "cuecard_stage_seconds"
GRID_COLUMNS = 24
PANEL_ROWS = 8


def build_panel(
    title: str, unit: str, queries: dict[str, str], width: int = 8, *, stacked: bool = False
) -> Json:
    """Build a time series panel. `queries` maps each legend to its PromQL expression."""
    style = {"fillOpacity": 70 if stacked else 8, "showPoints": "never"}
    stacking = {"stacking": {"mode": "normal" if stacked else "none"}}
    return {
        "type": "timeseries",
        "title": title,
        "datasource": DATA_SOURCE,
        "gridPos": {"w": width, "h": PANEL_ROWS},
        "fieldConfig": {"defaults": {"unit": unit, "min": 0, "custom": style | stacking}},
        "options": {"tooltip": {"mode": "multi"}},
        "targets": [
            {"refId": chr(ord("A") + index), "expr": expression, "legendFormat": legend}
            for index, (legend, expression) in enumerate(queries.items())
        ],
    }


def build_percentile_queries(metric: str, labels: str = "", by: str = "") -> dict[str, str]:
    buckets = f"sum by (le{by and ', '}{by}) (rate({metric}_bucket{{{labels}}}{RATE_WINDOW}))"
    return {
        f"{by and '{{' + by + '}} '}p{percent}": f"histogram_quantile({percent / 100}, {buckets})"
        for percent in (50, 95, 99)
    }


def build_rate_query(metric: str, by: str = "") -> str:
    return f"60 * sum by ({by}) (rate({metric}{RATE_WINDOW}))"


def build_latency_panels() -> list[Json]:
    turn_rate = f"sum(rate({VOICE_TO_VOICE_METRIC}_count{{{SELECTED_LABELS}}}{RATE_WINDOW}))"
    stage_means = {
        stage: f'sum(rate({STAGE_METRIC}_sum{{stage="{stage}", {SELECTED_LABELS}}}{RATE_WINDOW}))'
        f" / {turn_rate}"
        for stage in LATENCY_STAGES
    }
    return [
        build_panel(
            "Voice to voice",
            "s",
            build_percentile_queries(VOICE_TO_VOICE_METRIC, SELECTED_LABELS),
            12,
        ),
        build_panel("Where the mean turn goes", "s", stage_means, 12, stacked=True),
        *(
            build_panel(
                f"Voice to voice by {label}",
                "s",
                build_percentile_queries(VOICE_TO_VOICE_METRIC, SELECTED_LABELS, label),
                12,
            )
            for label in ("scenario", "backend")
        ),
        *(
            build_panel(
                stage.replace("_", " ").capitalize(),
                "s",
                build_percentile_queries(STAGE_METRIC, f'stage="{stage}", {SELECTED_LABELS}'),
                6,
            )
            for stage in LATENCY_STAGES
        ),
    ]


def build_operations_panels() -> list[Json]:
    def build_service_queries(metric: str) -> dict[str, str]:
        joined = f"{metric} * on (instance) group_right cuecard_ready"
        return {"{{service}}": f"sum by (service) ({joined})"}

    turn_queries = {
        "turns": build_rate_query("cuecard_turns_total"),
        "interruptions": build_rate_query("cuecard_interruptions_total"),
        "distress alerts": build_rate_query("cuecard_distress_alerts_total"),
    }
    turn_queries["arrivals on camera"] = build_rate_query(
        'cuecard_sightings_total{event=~"arrived|changed"}'
    )
    change_queries = {"{{outcome}}": build_rate_query("cuecard_scenario_changes_total", "outcome")}
    return [
        build_panel("Sessions", "short", {"{{service}}": "sum by (service) (cuecard_sessions)"}),
        build_panel("Turns and interruptions a minute", "short", turn_queries),
        build_panel("Scenario changes a minute", "short", change_queries),
        build_panel(
            "Blocked replies a minute",
            "short",
            {"{{reason}}": build_rate_query("cuecard_blocked_replies_total", "reason")},
        ),
        build_panel(
            "Tool calls a minute",
            "short",
            {"{{outcome}}": build_rate_query("cuecard_tool_calls_total", "outcome")},
        ),
        build_panel(
            "Time in tools", "s", build_percentile_queries("cuecard_tool_seconds", by="tool")
        ),
        build_panel(
            "Errors a minute",
            "short",
            {"{{kind}}": build_rate_query("cuecard_errors_total", "kind")},
        ),
        build_panel("Queue depth", "short", build_service_queries("cuecard_queue_depth")),
        build_panel("Frame age", "s", build_percentile_queries("cuecard_frame_age_seconds")),
        build_panel("Replicas", "short", {"{{service}}": "sum by (service) (cuecard_ready)"}),
        build_panel("Memory", "bytes", build_service_queries("process_resident_memory_bytes")),
        build_panel(
            "CPU cores",
            "short",
            build_service_queries(f"rate(process_cpu_seconds_total{RATE_WINDOW})"),
        ),
        build_panel(
            "Hosted tokens a minute",
            "short",
            {"{{model}} {{kind}}": build_rate_query("cuecard_tokens_total", "model, kind")},
            12,
        ),
        build_panel(
            "Failovers a minute",
            "short",
            {"failovers": build_rate_query("cuecard_failovers_total")},
            12,
        ),
    ]


def build_label_variable(label: str) -> Json:
    return {
        "name": label,
        "type": "query",
        "datasource": DATA_SOURCE,
        "query": f"label_values({VOICE_TO_VOICE_METRIC}_count, {label})",
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }


def build_dashboard(name: str, panels: list[Json], variables: list[Json]) -> Json:
    grid_offset = 0
    for panel_id, panel in enumerate(panels, 1):
        row, column = divmod(grid_offset, GRID_COLUMNS)
        panel["id"] = panel_id
        panel["gridPos"] |= {"x": column, "y": row * PANEL_ROWS}
        grid_offset += panel["gridPos"]["w"]
    window = {"name": "window", "type": "interval", "query": "1m,5m,30m,6h", "refresh": 2}
    return {
        "uid": f"cuecard-{name}",
        "title": f"Cuecard {name}",
        "tags": ["cuecard"],
        "schemaVersion": 39,
        "refresh": "10s",
        "time": {"from": "now-30m", "to": "now"},
        "graphTooltip": 1,
        "links": [{"type": "dashboards", "tags": ["cuecard"]}],
        "templating": {
            "list": [
                {"name": "source", "type": "datasource", "query": "prometheus"},
                window | {"current": {"text": "5m", "value": "5m"}},
                *variables,
            ]
        },
        "panels": panels,
    }


def render_dashboards() -> dict[Path, str]:
    dashboards = {
        "latency": (
            build_latency_panels(),
            [build_label_variable("scenario"), build_label_variable("backend")],
        ),
        "operations": (build_operations_panels(), []),
    }
    return {
        OUTPUT_DIRECTORY / f"{name}.json": json.dumps(build_dashboard(name, *parts), indent=1)
        + "\n"
        for name, parts in dashboards.items()
    }


if __name__ == "__main__":
    for path, text in render_dashboards().items():
        path.write_text(text)
