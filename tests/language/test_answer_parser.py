"""Tests the classification of utterances as answers to each kind of question."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from unicode_rbnf import RbnfEngine

from cuecard.language.answer_parser import is_complete_answer, is_only_phrase, parse_answer
from cuecard.language.answer_tagger import AnswerExpectation
from cuecard.language.number_parser import tokenize_with_numbers

SUM = AnswerExpectation(kind="number", language="en", question="What is 17 plus 26?")
READY = AnswerExpectation(kind="yes_no", language="en", question="Are you ready?")
DRINK = AnswerExpectation(
    kind="choice",
    language="en",
    question="Tea, coffee or hot chocolate?",
    choices={"tea": [], "coffee": ["espresso"], "hot chocolate": ["cocoa"]},
)
CAPITAL = AnswerExpectation(
    kind="word", language="en", question="What is the capital of France?", choices={"Paris": []}
)
GRAMMAR_TOKENS = (
    "1 0 / . , - : % point minus no not two thousand ٣ ² ½ a and half thirds over oh double pm "
    "past to because so tea with um pounds"
)
TIMES = AnswerExpectation(kind="choice", language="en", choices={"10 am": [], "10:30 am": []})
NOUN = AnswerExpectation(
    kind="choice",
    language="hr",
    question="Koja je riječ imenica? Mačka mirno spava.",
    choices={"Mačka": [], "mirno": [], "spava": []},
)


def parse_value_or_kind(text, expectation, *correct_answers):
    kind, value = parse_answer(text, expectation, correct_answers)
    return value if kind == "answer" else kind


def expand_cases(table):
    return [(text, expected) for expected, texts in table.items() for text in texts.split("|")]


@pytest.mark.parametrize(
    ("text", "expected"),
    expand_cases(
        {
            43: "40-3|I got 43"
            "|forty-three|43.|Forty three!|um, I think it's 43|42, no, 43|42 no 43|is it 43?"
            "|Forty... three.|40, 3|43, not 42|not 42, 43|it isn't 42 it's 43|42, I mean 43"
            "|17 plus 26 is 43|17 + 26 = 43|It's 43 because 26 and 17|43, 43!|\uff14\uff13"
            "|I don't know, 43?|forty two, wait, forty three|43 actually|how about 43"
            "|Ooh, 43|Uhhh 43|Yep, 43|Like 43|Fourty-three|My answer is 43|43 (laughs)",
            42: "42|43, no, 42|I reckon that's gotta be forty-two|17 plus 26 makes 42",
            17: "17|seventeen",
            4: "For.|four",
            143: "a hundred and forty-three|one hundred forty three",
            2043: "two thousand and forty-three|2,043",
            -43: "minus forty-three|-43|negative 43",
            Fraction("43.25"): "43.25|forty-three point two five",
            Fraction(1, 2): "1/2|point five|.5|It is .5",
            Fraction(5, 2): "two and a half",
            1250: "twelve hundred and fifty",
            "unclear": "um|42 or 43|42, 43|43, no wait|more than 43|not 43|banana|Um - 43|17..."
            "|17 plus 26?|40 plus 3|four three|43 is not it|forty something"
            "|I don't think it's 43|?|42-0-43",
            "help": "just tell me the answer|I don't know|I dont know this one|give me one hint"
            "|Tell me what 17 plus 26 is",
            "repeat": "Can you say that again?|one more time|What?|Huh?|Sorry?",
            "thinking": "Give me a minute|17, let me think|Hmmm, I'm thinking",
            "off_topic": "I have two cats|I like dinosaurs|What is the biggest animal?"
            "|My brother is 12|I'm 8 years old|I'm seven|I am 43",
        }
    ),
)
def test_a_number_is_parsed_from_natural_speech(text, expected):
    assert parse_value_or_kind(text, SUM, 43) == expected


def test_an_answer_that_is_also_in_the_question_is_not_lost():
    halving = SUM.model_copy(update={"question": "What is 20 minus 10?"})
    for text in ("10", "20 minus 10 is 10", "20, no, 10", "20 - 10 = 10"):
        assert parse_value_or_kind(text, halving, 10) == 10


@pytest.mark.parametrize("language", ["en", "hr", "de", "fr", "es"])
@settings(deadline=None)
@given(number=st.integers(-999, 999_999))
def test_any_spelled_number_is_parsed(language, number):
    spelled = RbnfEngine.for_language(language).format_number(number).text
    assert [word.number for word in tokenize_with_numbers(spelled, language)] == [number]


@pytest.mark.parametrize(
    ("text", "expected"),
    expand_cases(
        {
            "yes": "Yes.|yeah I guess|Sure!|I am|um, okay|no problem|No, wait, yes|yes I'd love to"
            "|No worries, go ahead|Mm-hmm|Go for it|Yes sir|Yes, I can't wait!",
            "no": "no|Nope|not yet|I'm not ready|Okay, no.|yes, no wait, no|I don't think so"
            "|No, that's fine|Oh no, I don't",
            "unclear": "maybe|yes and no|yes or no|Yes but not now|No clock",
            "thinking": "Okay, let me think",
            "help": "no idea|I'm not sure|Yeah, I don't know|Oh no, this is hard",
            "off_topic": "I am hungry today|There is no milk left",
        }
    ),
)
def test_yes_and_no_are_parsed(text, expected):
    assert parse_value_or_kind(text, READY) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    expand_cases(
        {
            "coffee": "Coffee.|an espresso would be lovely|the second one|tea, no, coffee"
            "|coffee, not tea|I don't want tea, coffee please|Coffee, no sugar"
            "|Coffee instead of tea|Coffee rather than tea|Can I have a coffee?",
            "hot chocolate": "hot chocolate|the last one|Cocoa",
            "unclear": "tea or coffee|water|not tea|No coffee|toffee|Anything except tea"
            "|Where is the tea?",
            "off_topic": "This is my first visit here|Is the coffee any good?|I won't take tea"
            "|First, tell us about yourself",
        }
    ),
)
def test_a_choice_is_parsed(text, expected):
    assert parse_value_or_kind(text, DRINK) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    expand_cases(
        {
            "Paris": "paris|The capital of France is Paris.|London, no, Paris",
            "london": "London|um, is it London?",
            "unclear": "Parris|Paris or London|not Paris|Hmmm|(coughs)|[BLANK_AUDIO]",
            "help": "That's hard",
            "thinking": "I'm thinking",
            "off_topic": "I like dinosaurs|I'm hungry",
        }
    ),
)
def test_a_word_is_parsed(text, expected):
    assert parse_value_or_kind(text, CAPITAL, "Paris") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    expand_cases(
        {
            "Mačka": "mačka|MACKA|Mislim da je imenica mačka.|spava, ne, mačka|mačka, a ne spava"
            "|Nije spava nego mačka|prva riječ|mac\u030cka",
            "spava": "Spava.|hm, možda spava",
            "unclear": "Mačka mirno spava.|mačka ili spava|mačka ne spava",
            "help": "Ne znam.|Samo mi reci odgovor",
            "off_topic": "Volim igrati nogomet|Moja mačka voli mlijeko",
        }
    ),
)
def test_a_croatian_choice_is_parsed(text, expected):
    assert parse_value_or_kind(text, NOUN, "Mačka") == expected


@pytest.mark.parametrize(
    ("answer", "text", "expected"),
    [
        ("the Nile", "Nile", "the Nile"),
        ("Nile", "It's the Nile.", "Nile"),
        ("Mount Everest", "Everest", "unclear"),
        ("sun", "Son.", "unclear"),
        ("cat", "bat", "bat"),
    ],
)
def test_a_word_that_may_be_the_answer_is_not_marked_wrong(answer, text, expected):
    assert (
        parse_value_or_kind(text, CAPITAL.model_copy(update={"choices": {answer: []}}), answer)
        == expected
    )


def test_a_choice_that_is_also_a_common_word_must_stand_alone():
    letters = AnswerExpectation(kind="choice", language="en", choices={"a": [], "b": [], "c": []})
    texts = ("A.", "It's a B", "I need a pencil")
    assert [parse_value_or_kind(text, letters, "a") for text in texts] == ["a", "b", "off_topic"]


def test_a_year_is_read_in_pairs():
    assert [
        parse_value_or_kind(text, SUM, 1966) for text in ("nineteen sixty-six", "twenty ten")
    ] == [1966, 2010]


def test_english_homophones_are_not_numbers_in_another_language():
    assert parse_value_or_kind("Nein", SUM.model_copy(update={"language": "de"}), 43) == "unclear"


def test_a_scenario_adds_phrases_for_another_language():
    phrases = {"filler": ["ich", "glaube"], "halves": ["einhalb"]}
    expectation = AnswerExpectation(kind="number", language="de", phrases=phrases)
    assert parse_value_or_kind("Ich glaube zwei einhalb", expectation) == Fraction(5, 2)


def test_croatian_da_is_not_always_yes():
    ready = AnswerExpectation(kind="yes_no", language="hr")
    texts = ("Mislim da nije", "Mislim da da", "Ne sjećam se", "Da razmislim")
    assert [parse_value_or_kind(text, ready) for text in texts] == ["no", "yes", "help", "thinking"]


def test_free_text_is_returned_verbatim():
    story = AnswerExpectation(kind="text", language="en")
    assert parse_value_or_kind("The dragon asked for help.", story) == "The dragon asked for help."
    texts = ("Um.", "I don't know", "Can you repeat the question?", "What?")
    assert [parse_value_or_kind(text, story) for text in texts] == [
        "unclear",
        "help",
        "repeat",
        "repeat",
    ]


def test_only_a_finished_answer_ends_a_turn_early():
    texts = ("43.", "I think it's 43", "Forty.", "43, no", "43...", "17 plus 26", "I have two")
    results = [is_complete_answer(text, SUM) for text in texts]
    assert results == [True, True, False, None, None, None, None]


def test_digits_and_a_bare_hour_may_continue():
    pin = AnswerExpectation(kind="number", language="en", question="What is your PIN?")
    cases = [("Four seven.", pin), ("Ten.", TIMES), ("Ten thirty.", TIMES), ("A third.", SUM)]
    assert [is_complete_answer(*case) for case in cases] == [False, False, True, True]


def test_a_command_does_not_match_inside_another_sentence():
    texts = ("Stop the game.", "Can we stop now, please?", "Don't stop", "The bus came to a stop")
    assert [is_only_phrase(text, ["stop"], "en") for text in texts] == [True, True, False, False]


@settings(deadline=None)
@given(st.text(max_size=80) | st.lists(st.sampled_from(GRAMMAR_TOKENS.split())).map(" ".join))
def test_the_parser_accepts_any_text(text):
    for expectation in (SUM, READY, DRINK, CAPITAL, NOUN, TIMES):
        assert parse_answer(text, expectation).kind
        assert parse_answer(text, expectation, [143]).kind
