import pytest

from cuecard.errors import RequestError
from cuecard.schema.scenario import Scenario
from cuecard.settings import Settings
from cuecard_prompt.scenarios.directory_source import read_document
from tests.support.dialogue import Dialogue

CAFE_YAML = (
    "name: cafe\ngreeting: Dobar dan, što želite?\ninstructions: |\n  Be kind.\n  Be brief.\n"
)
CAFE_SCENARIO = Scenario(
    name="cafe", greeting="Dobar dan, što želite?", instructions="Be kind.\nBe brief."
)


@pytest.fixture
def read_scenario(tmp_path):
    def read_scenario(content):
        file = tmp_path / "cafe.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_document(file, Settings())

    return read_scenario


@pytest.mark.parametrize(
    "content",
    [
        CAFE_YAML,
        CAFE_YAML.encode("utf-8-sig"),
        CAFE_YAML.encode("utf-16"),
        CAFE_YAML.replace("\n", "\r\n"),
        f"---\n# A comment\n{CAFE_YAML}\n\n",
        CAFE_YAML.rstrip(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read_scenario, content):
    assert read_scenario(content) == CAFE_SCENARIO


def test_text_that_resembles_a_number_or_boolean_stays_a_string(read_scenario):
    scenario = read_scenario("name: 007\ngreeting: No\ninstructions: 1.50")
    assert scenario.name == "007"
    assert scenario.greeting == "No"
    assert scenario.instructions == "1.50"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "needs the lines"),
        ("name: a", "instructions: Field required"),
        ("name: a\ninstuctions: b", "line 2: .*did you mean 'instructions'"),
        ("name: a\ninstructions: {{ x }}", "line 2: put text that starts with {{ in quotes"),
        ("name: a\ninstructions: {{ x }} and y", "line 2: .*quotes"),
        ("name: a\ninstructions: !!python/name:os.system b", "line 2"),
        ("name: a\ninstructions: b\n---\nname: c", "line 3: a file holds one document"),
        ("name: My tutor\ninstructions: b", "'My tutor' is not an id"),
        ("name: a\ninstructions: b\ninstructions: c", "line 3: found duplicate key"),
        ("name: a\ninstructions: Say this: hello", "line 2: .* in quotes"),
        ("name: a\ninstructions:\n\tBe kind.", "line 3"),
        (
            "name: a\ninstructions:\n  - one\n  - two",
            "instructions: Input should be a valid string",
        ),
        ("name: a\ninstructions: Go to gate #3", "line 2: text after ' #'"),
        ("name:\xa0a\ninstructions: b", "no-break space"),
        (f"```yaml\n{CAFE_YAML}```", "line 1: found character '`'"),
        (CAFE_YAML.encode("cp1250"), "UTF-8"),
        ("a: &a [x, x]\nb: [*a, *a]", "line 1: aliases"),
        ("name: " + "[" * 5000, "nested too deeply"),
        ("name: a\ninstructions: " + "x " * 40_000, "limit of 64 KiB"),
        ("name: a\ninstructions: " + "x " * 2000, "CUECARD_PROMPT_TOKENS"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_the_error_for_an_invalid_file_names_the_file_and_the_cause(read_scenario, content, cause):
    with pytest.raises(RequestError, match=rf"cafe\.yaml: .*{cause}"):
        read_scenario(content)


STAGES_HEADER = "name: a\ninstructions: b\nstages:\n"


@pytest.mark.parametrize("answer", ["no", "No", "NO", "false", '"no"'])
def test_answer_no_means_no(read_scenario, answer):
    scenario = read_scenario(
        f"{STAGES_HEADER}- name: s\n  ask: Is it?\n  expect: yes_no\n  answer: {answer}"
    )
    assert Dialogue(scenario).say("Nope").verdict == "right"


@pytest.mark.parametrize(
    ("stages", "cause"),
    [
        ("- name: s\n  next: sttart\n- name: start", "line 5: .*no stage 'sttart'; try start"),
        ("- name: s\n  next: end\n- name: t", "line 6: .*nothing leads to the stage 't'"),
        ("- name: s\n- name: s", "line 5: .*'s' is taken"),
        ("- name: s\n  next: s", "line 5: .*circle"),
        ("- name: s\n  aks: Why?", "line 5: .*did you mean 'ask'"),
        ("- name: s\n  answer: 4", "line 5: .*add 'ask'"),
        ("- name: s\n  ask: Q\n  answer: 4", "line 4: .*add 'expect"),
        ("- name: s\n  ask: Q\n  expect: nubmer", "line 6: .*'number'"),
        ("- name: s\n  ask: Q\n  expect: number\n  answer: cat", "not a number"),
        ("- name: s\n  ask: Q\n  choices: [tea, milk]\n  answer: gin", "not one of the choices"),
        ("- name: s\n  ask: Q\n  choices: [kuća, kuca]", "words of its own"),
        ("- name: s\n  ask: Q\n  save: age\n  say: '{{ aeg }}'", "line 7: .*did you mean 'age'"),
        ("- name: s\n  ask: Q\n  save: answer", "built in"),
        ("- name: s\n  until: tries = 3", "line 5: .*compare with =="),
        ("- name: s\n  ask: Q\n  generate: {x: 1 - 9}", "line 6: .*'2 to 9'"),
        ("- name: s\n  ask: Q\n  generate: {x: 1 to 9}\n  where: x > 9", "widen the ranges"),
        ("- name: s\n  ask: '{{ x }}'\n  exercises:\n  - x: 1\n  - y: 2", "line 8: .*'y'"),
        ("- name: s\n  next:\n  - to: end\n  - to: s", "line 7: .*put it last"),
        ("- name: s\n  say: You fool\nnever_say: fool", "line 5: .*never_say"),
        ("- name: s\n  ask: Q\n  exercises:\n  - answers: 1", "line 7: .*did you mean 'answer'"),
        ("- name: s\n  exercises:\n  - {ask: Q, expect: word}", "line 6: .*move it to the stage"),
        ("- name: s\n  ask: Q\n  say: '{{ x }}'\n  exercises: [{x: 1}]", "line 6: .*no value here"),
        ("- name: s\n  ask: 'Why {{ given }}?'", "line 5: .*keep it with 'save'"),
        (
            "- name: s\n  ask: Q\n  generate: {x: 1 to 9}\n  where: mentions(long ~ long, x)\n"
            f"variables: {{long: {'a ' * 400}}}",
            "too much work",
        ),
        ("  s:\n    ask: Q", "line 3: stages: .*list"),
    ],
)
def test_a_stage_error_has_a_line_number_and_a_hint(read_scenario, stages, cause):
    with pytest.raises(RequestError, match=cause):
        read_scenario(STAGES_HEADER + stages)


@pytest.mark.parametrize(
    "template",
    [
        "{{ 9 ** 9 ** 9 }}",
        "{{ 'x' * 10 ** 12 }}",
        "{{ '%999999999d' % 1 }}",
        "{{ range(10 ** 9) }}",
        "{% for a in 'ab' %}x{% endfor %}",
        "{% macro m() %}{{ m() }}{% endmacro %}",
        "{% include 'x' %}",
        "{{ ''.__class__ }}",
        "{{ user.pop('id') }}",
        "{{ 1 / 0 }}",
        "{{ " + "(" * 3000 + " }}",
        "{{ " + "1 + " * 3000 + "1 }}",
        "{{ " + "9" * 9000 + " }}",
        "{{ " + "join([1, 2, 3, 4, 5, 6, 7, 8], " * 12 + "'x'" + ")" * 12 + " }}",
    ],
    ids=lambda template: template[:24],
)
def test_an_unbounded_or_unsafe_template_is_rejected(read_scenario, template):
    with pytest.raises(RequestError, match="line 3: greeting"):
        read_scenario(f'name: a\ninstructions: b\ngreeting: "{template}"')
