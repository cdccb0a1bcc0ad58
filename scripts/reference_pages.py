"""Writes the reference tables and the JSON Schemas from the code: `make generated`."""

from collections.abc import Callable, Iterator
from pathlib import Path

from cuecard.settings import Settings
from cuecard_cli.commands.scenario.schemas import MODELS_BY_FILE_KIND, render_json_schema
from scripts.bus_reference import render_internal_messages, render_public_messages

DOCS = Path(__file__).parent.parent / "docs"
MARK = "<!-- Below here, `make generated` writes the page from the code. -->\n"


def render_settings_table() -> Iterator[str]:
    yield "| Variable | Default | Meaning |\n|---|---|---|"
    for name, field in Settings.model_fields.items():
        default = "" if field.default_factory or field.default in (None, "") else field.default
        default_text = str(default).lower() if isinstance(default, bool) else str(default)
        default_cell = default_text and f"`{default_text}`"
        yield f"| `CUECARD_{name.upper()}` | {default_cell} | {field.description} |"


PAGES: dict[str, Callable[[], Iterator[str]]] = {
    "settings.md": render_settings_table,
    "bus.md": render_public_messages,
    "bus-internal.md": render_internal_messages,
}


def render_page(page: str) -> str:
    introduction = (DOCS / page).read_text(encoding="utf-8").partition(MARK)[0]
    return f"{introduction}{MARK}\n" + "\n".join(PAGES[page]()).rstrip() + "\n"


if __name__ == "__main__":
    for page in PAGES:
        (DOCS / page).write_text(render_page(page), encoding="utf-8")
    for kind in MODELS_BY_FILE_KIND:
        (DOCS / "schemas" / f"{kind}.json").write_text(render_json_schema(kind), encoding="utf-8")
