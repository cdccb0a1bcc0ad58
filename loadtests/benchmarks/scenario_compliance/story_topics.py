"""Counts how well `storytelling` tells a sentence of the story from a change of topic."""

import json
from pathlib import Path

from cuecard.settings import Settings
from cuecard_cli.commands.scenario.script_runner import ScenarioTest, ScenarioTestRunner
from cuecard_prompt.scenarios.directory_source import load_bundled_agent, load_bundled_scenarios

INPUT_PATH = Path(__file__).parents[1] / "inputs" / "story_lines.json"


def is_added_to_story(text: str) -> bool:
    turns = [{"say": "A fox woke up."}, {"say": text, "verdict": "answered"}]
    test = ScenarioTest.model_validate({"name": "line", "turns": turns})
    scenario = load_bundled_scenarios()["storytelling"]
    return ScenarioTestRunner(scenario, load_bundled_agent(), test, Settings()).run() is None


def main() -> None:
    for split, texts_by_label in json.loads(INPUT_PATH.read_text(encoding="utf-8")).items():
        for label, texts in texts_by_label.items():
            errors = [text for text in texts if is_added_to_story(text) != (label == "story")]
            print(
                json.dumps({"split": split, "label": label, "count": len(texts), "errors": errors})
            )


if __name__ == "__main__":
    main()
