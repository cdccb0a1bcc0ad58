"""Formats scenario results as CSV."""

import csv
import io
from collections.abc import AsyncIterator, Iterable, Sequence
from datetime import UTC, datetime

from cuecard.bus import Bus
from cuecard.messages.users import ScenarioResult
from cuecard_web.user_data.export import fetch_result_pages

COLUMNS = (
    *("user", "scenario", "status", "stage", "right", "missed", "attempts", "hints"),
    *("started_at", "updated_at"),
)


async def open_csv_stream(bus: Bus, user: str | None) -> AsyncIterator[str]:
    """Fetch the first page before returning, so that its error can still set the HTTP status."""
    pages = fetch_result_pages(bus, user)
    first_page = await anext(pages)

    async def generate_chunks() -> AsyncIterator[str]:
        yield _format_rows([COLUMNS, *map(_build_row, first_page)])
        async for page in pages:
            yield _format_rows(map(_build_row, page))

    return generate_chunks()


def _format_rows(rows: Iterable[Sequence[object]]) -> str:
    csv.writer(buffer := io.StringIO()).writerows(rows)
    return buffer.getvalue()


def _build_row(result: ScenarioResult) -> list[object]:
    return [_format_cell(getattr(result, name)) for name in COLUMNS]


def _format_cell(value: object) -> object:
    if isinstance(value, float):
        return datetime.fromtimestamp(value, UTC).isoformat(timespec="seconds")
    # An id may begin with a minus, which a spreadsheet would run as a formula.
    return f"'{value}" if str(value).startswith("-") else value
