import pytest

from cuecard.errors import RequestError
from cuecard.settings import Settings
from cuecard.store.sqlite import SqliteStore
from cuecard_prompt.scenarios.directory_source import load_bundled_scenarios
from cuecard_prompt.scenarios.registry import ScenarioRegistry
from cuecard_prompt.scenarios.validation import validate_scenario


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "scenarios").mkdir()
    return tmp_path / "scenarios"


@pytest.fixture
async def start_registry(directory, tmp_path):
    """Yield a function that starts a new registry on the same store."""
    async with SqliteStore.open(tmp_path / "store.db") as store:

        async def start_registry():
            await (registry := ScenarioRegistry(Settings(scenarios_dir=directory), store)).refresh()
            return registry

        yield start_registry


@pytest.mark.parametrize("name", load_bundled_scenarios())
def test_a_bundled_scenario_passes_its_own_checks(name):
    assert validate_scenario(load_bundled_scenarios()[name], Settings()) is None


async def test_the_directory_extends_and_overrides_bundled_scenarios_and_is_reloaded(
    directory, start_registry
):
    (directory / "Cafe.YML").write_text("name: cafe\ninstructions: Serve.")
    (directory / "cafe.test.yaml").write_text("tests: []")
    registry = await start_registry()
    for instructions in ("Mine.", "Yours"):
        (directory / "mine.yaml").write_text(f"name: storytelling\ninstructions: {instructions}")
        await registry.refresh()
        assert registry.require_scenario("storytelling").instructions == instructions
    assert registry.require_scenario("cafe")
    assert registry.problems == []


async def test_a_config_map_symlink_swap_is_detected(directory, start_registry):
    for version in ("one", "two"):
        (directory / f"..{version}").mkdir()
        (directory / f"..{version}" / "a.yaml").write_text(f"name: a\ninstructions: {version}")
    (directory / "..data").symlink_to("..one")
    (directory / "a.yaml").symlink_to("..data/a.yaml")
    registry = await start_registry()
    (directory / "..data_tmp").symlink_to("..two")
    (directory / "..data_tmp").replace(directory / "..data")
    await registry.refresh()
    assert registry.require_scenario("a").instructions == "two"


async def test_a_broken_edit_never_replaces_a_good_version_even_after_a_restart(
    directory, start_registry
):
    (directory / "a.yaml").write_text("name: a\ninstructions: Good.")
    (directory / "agent.yaml").write_text("never_say: [rude]")
    registry = await start_registry()
    (directory / "a.yaml").write_text("")
    (directory / "agent.yaml").write_text("never_sy: []")
    await registry.refresh()
    for instance in (registry, await start_registry()):
        assert instance.require_scenario("a").instructions == "Good."
        assert instance.agent.never_say == ["rude"]
        assert instance.agent.identity
        assert ["last good version" in problem for problem in instance.problems] == [True, True]


async def test_an_agent_file_that_never_loaded_fails_startup(directory, start_registry):
    (directory / "agent.yml").write_text("rules: 3")
    with pytest.raises(RequestError, match=r"agent\.yml: line 1"):
        await start_registry()


async def test_a_broken_file_affects_only_its_own_scenario(directory, start_registry):
    (directory / "storytelling.yaml").write_text("name: storytelling")
    for name in ("a.yaml", "b.yaml"):
        (directory / name).write_text("name: cafe\ninstructions: Serve.")
    registry = await start_registry()
    assert "already used by a.yaml" in registry.problems[0]
    assert registry.require_scenario("cafe")
    with pytest.raises(RequestError, match=r"cannot be used.*instructions"):
        registry.require_scenario("storytelling")


async def test_an_unknown_name_gets_a_suggestion(start_registry):
    with pytest.raises(RequestError, match=r"Try: storytelling$"):
        (await start_registry()).require_scenario("story-telling")
