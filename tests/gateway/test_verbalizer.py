"""The spoken form of authored and generated text, and its way to the TTS."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuecard_gateway.text.normalizer import normalize_caption
from cuecard_gateway.text.verbalizer import verbalize_caption, verbalize_line
from loadtests.benchmarks.spoken_forms import is_expected_form
from testkit.datasets.json_lines import read_json_lines
from tests.support.client import connect
from tests.support.commands import parse_json_lines, run_cli

CASES = read_json_lines(Path(__file__).parent / "cases/speech.jsonl")
SCENARIO_YAML = """
name: guide
instructions: Guide.
greeting: Siobhan asks, is 3 < 5?
pronunciations: {Siobhan: Shivawn}
"""
AGENT_YAML = "pronunciations: {Siobhan: overridden, Magdalen College: Maudlin College}"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["input"])
def test_a_reference_case_has_an_expected_spoken_form(case):
    spoken_text = verbalize_line(case["input"], "en", {})
    assert is_expected_form(spoken_text, case["expected"]), spoken_text


def test_a_number_beyond_the_trillions_is_read_as_digits_with_or_without_separators():
    spoken_texts = {verbalize_line(text, "en", {}) for text in (f"{2**64}", f"{2**64:,}")}
    assert [len(text.split()) for text in spoken_texts] == [20]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3 < 5", "three is less than five"),
        ("5 - (-3) = ?", "five minus negative three equals what"),
        ("3x - 2y ≠ √16", "three x minus two y is not equal to the square root of sixteen"),
        ("6 x 7, a 3 x 4 grid", "six times seven, a three by four grid"),
        ("Add 1½ cups and 3/4 tsp", "Add one and a half cups and three quarters of a teaspoon"),
        ("You scored 8/10", "You scored eight out of ten"),
        ("Mon-Fri, 9am-5:30pm", "Monday to Friday, nine a m to five thirty p m"),
        ("At 14:05, mix 3:1", "At fourteen oh five, mix three to one"),
        ("On 2024-03-15", "On the fifteenth of March twenty twenty-four"),
        ("Due 12/25", "Due December twenty-fifth"),
        ("On 03/04/2024", "On three, four, twenty twenty-four"),
        ("1500 people in 1500", "one thousand five hundred people in fifteen hundred"),
        ("1939-45 and the 1960s", "nineteen thirty-nine to forty-five and the nineteen sixties"),
        ("£1.05 or $2.5M", "one pound and five pence or two point five million dollars"),
        ("$5-10, a $5 bill", "five to ten dollars, a five dollar bill"),
        ("-1°C, 20 m²", "minus one degree Celsius, twenty square metres"),
        ("5 in a row, 2 in tall", "five in a row, two inches tall"),
        ("Order 250, PIN 4821", "Order two hundred and fifty, PIN four eight two one"),
        ("Room 204, gate B12", "Room two oh four, gate B twelve"),
        ("See https://example.org/a_b.", "See example dot org slash a underscore b"),
        ("Elizabeth I and Chapter IV", "Elizabeth the first and Chapter four"),
        ("What is XIV in digits?", "What is X I V in digits"),
        ("Dr. Lee of Main St. is in", "Doctor Lee of Main Street is in"),
        (r"$2\frac{1}{2} \times 10^{-3}$", "two and a half times ten to the power of minus three"),
        (r"\(\sqrt[3]{x}\) is $5-7$", "the cube root of x is five minus seven"),
        ("<p>x<sup>2</sup> &gt; <b>0</b></p>", "x squared is greater than zero"),
    ],
)
def test_each_kind_of_expression_is_spelled_out(text, expected):
    spoken_text = verbalize_line(text, "en", {})
    assert is_expected_form(spoken_text, [expected]), spoken_text


@pytest.mark.parametrize(
    "text", ["I sat in the Sun.", "No, I said no.", "Wait - a well-known x-ray?", "Take vitamin C."]
)
def test_ordinary_text_is_unchanged(text):
    assert verbalize_line(text, "en", {}) == text


def test_the_letter_a_is_hyphenated_so_that_it_is_not_read_as_the_article():
    assert verbalize_line("Gate A12 at 9 a.m.", "en", {}) == "Gate A-twelve at nine A-M."


def test_preceding_text_selects_a_reading_and_is_not_repeated():
    assert verbalize_caption(" 999.", "en", {}, "At 5, please call") == "nine nine nine."


def test_another_language_has_no_markup_and_no_english_words():
    text = r"<b>Je li</b> $\frac{1}{2} < 5$ &amp; 3 km, Dr. Ivić?"
    assert (
        verbalize_line(text, "hr", {"km": "kilometra"}) == "Je li 1/2 < 5 & 3 kilometra, Dr. Ivić?"
    )


def test_a_pronunciation_matches_whole_words_and_the_longest_entry():
    pronunciations = {"sql": "sequel", "SQL 2": "the sequel", "US": "U S", "A*": "A star"}
    spoken_text = verbalize_line("SQL, SQL 2, MySQL, US, us, A*", "en", pronunciations)
    assert spoken_text == "sequel, the sequel, MySQL, U S, us, A star"


def test_a_checked_caption_is_not_decoded_again():
    caption = normalize_caption("sec&lt;b&gt;ret")
    assert "secret" not in verbalize_caption(caption, "en", {})


@given(st.lists(st.sampled_from([*"019 .,:-/$%^{}<>=xI½²", "Jan", "pm", "km", r"\frac", r"\sqrt"])))
def test_any_text_is_verbalized_without_digits(tokens):
    assert not re.search(r"\d", verbalize_line("".join(tokens), "en", {}))


@pytest.mark.timeout(20)
@pytest.mark.parametrize("unit", ["1", "a.", " ", "_", "<a ", "<think>", "]("])
def test_long_repetitive_text_causes_no_backtracking(unit):
    assert verbalize_line(f"Start {unit * (20_000 // len(unit))}", "en", {}).startswith("Start")


@pytest.fixture
def scenario_file(tmp_path):
    (directory := tmp_path / "scenarios").mkdir()
    (directory / "agent.yaml").write_text(AGENT_YAML)
    (directory / "guide.yaml").write_text(SCENARIO_YAML)
    return directory / "guide.yaml"


async def test_the_tts_gets_spoken_forms_and_captions_keep_written_forms(
    start_cuecard, scenario_file
):
    cuecard = await start_cuecard(scenarios_dir=scenario_file.parent)
    cuecard.llm.response = "<think>Hm. A place.</think> Go to **Magdalen College** by Jan. 5."
    async with connect(cuecard.url, "guide") as client:
        assert await client.wait_for_reply() == "Siobhan asks, is 3 < 5?"
        assert await client.request_reply("Where?") == "Go to Magdalen College by Jan. 5."
    assert " ".join(cuecard.tts.clauses) == (
        "Shivawn asks, is three less than five? Go to Maudlin College by January fifth."
    )


def test_pronounce_prints_each_text_with_its_spoken_form(scenario_file):
    texts = ["-5°C", "Siobhan of Magdalen College"]
    assert parse_json_lines(
        run_cli("pronounce", *texts, "--scenario", scenario_file, "--json")
    ) == [
        {"text": texts[0], "spoken": "minus five degrees Celsius"},
        {"text": texts[1], "spoken": "Shivawn of Maudlin College"},
    ]
