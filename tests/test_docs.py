"""The documentation's generated pages, links and schemas match the code."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from cuecard_cli.commands.scenario.schemas import MODELS_BY_FILE_KIND, render_json_schema
from scripts.reference_pages import DOCS, PAGES, render_page
from tests.support.project import REPOSITORY_ROOT, yaml


@pytest.mark.parametrize("page", PAGES)
def test_a_generated_page_matches_the_code(page):
    assert (DOCS / page).read_text(encoding="utf-8") == render_page(page), "run `make generated`"


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *DOCS.glob("*.md")], ids=lambda page: page.name
)
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("kind", MODELS_BY_FILE_KIND)
def test_a_published_schema_matches_the_code(kind):
    published = (DOCS / "schemas" / f"{kind}.json").read_text(encoding="utf-8")
    assert published == render_json_schema(kind), "run `make generated`"


@pytest.mark.parametrize(
    "file",
    [*REPOSITORY_ROOT.glob("scenarios/*/*.yaml"), *DOCS.glob("tutorial/**/*.yaml")],
    ids=lambda file: file.name,
)
def test_the_schema_accepts_every_shipped_file_and_rejects_a_misspelled_key(file):
    kind = (
        "test"
        if ".test" in file.name
        else file.stem
        if file.stem in MODELS_BY_FILE_KIND
        else "scenario"
    )
    validator = Draft202012Validator(json.loads(render_json_schema(kind)))
    validator.validate(yaml.load(file))
    assert not validator.is_valid(yaml.load(file) | {"greting": "Hi"})


async def test_the_rest_reference_lists_every_route(cuecard):
    paths = (await cuecard.http.get("/v1/openapi.json")).json()["paths"]
    routes = {
        re.sub(r"{\w+}", "*", f"{method.upper()} {path.removeprefix('/v1')}")
        for path, operations in paths.items()
        for method in operations
    }
    page = (DOCS / "rest.md").read_text(encoding="utf-8")
    requests = re.findall(r"`([A-Z]+ /\S*)`", page)
    assert {re.sub(r"/[A-Z]+\b", "/*", request) for request in requests} == routes
