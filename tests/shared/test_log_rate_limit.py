"""Repeated warnings and errors are rate-limited per event."""

import json
import logging

import pytest
import structlog

from cuecard.observability.log_rate_limit import (
    BURST_LINE_COUNT,
    LINE_INTERVAL_SECONDS,
    LogRateLimit,
)
from cuecard.observability.logging import configure_logging, log
from cuecard.settings import Settings


@pytest.fixture
def restore_logging(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    yield
    structlog.reset_defaults()


def test_a_repeated_warning_is_limited_and_hides_no_other_line(capsys, restore_logging):
    configure_logging(Settings(log_format="json"))
    for index in range(500):
        log.warning("repeated", cause=index)
        logging.getLogger("library").error(f"request {index} failed")
    log.error("different")
    events = [json.loads(line)["event"] for line in capsys.readouterr().err.splitlines()]
    assert len(events) <= 2 * (BURST_LINE_COUNT + 1) + 1
    assert events[-1] == "different"


def test_the_next_line_counts_the_suppressed_ones():
    now = 0
    rate_limit = LogRateLimit(lambda: now)

    def build_record():
        return logging.makeLogRecord({"levelno": logging.WARNING, "msg": {"event": "repeated"}})

    passed_count = sum(rate_limit.filter(build_record()) for _ in range(100))
    now += LINE_INTERVAL_SECONDS
    assert rate_limit.filter(record := build_record())
    assert record.msg["suppressed_count"] == 100 - passed_count
