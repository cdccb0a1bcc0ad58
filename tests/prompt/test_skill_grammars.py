"""The skills' grammars act on a whole request, and on nothing that only resembles one."""

import pytest

from cuecard_prompt.skills.parser import MAX_REQUEST_CHARACTERS, parse_request
from cuecard_prompt.skills.requests import ClockRequest, DeclinedRequest
from cuecard_tools.providers.calculator import evaluate_arithmetic


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Excuse me, could you tell me what time it is?", ClockRequest("time")),
        ("What day is tomorrow?", ClockRequest("date", 1)),
        ("what was the date two weeks ago", ClockRequest("date", -14)),
        ("Tell me the year", ClockRequest("year")),
        ("My watch has stopped. What time is it?", ClockRequest("time")),
        ("yo what day is it? I've lost track", ClockRequest("date")),
        ("What's the date and time?", ClockRequest("time_and_date")),
        ("What time is it, and what day is it?", ClockRequest("time_and_date")),
        ("time in São Paulo", ClockRequest("time", 0, "America/Sao_Paulo", "Sao Paulo, Brazil")),
        (
            "What time is it in Georgia?",
            ClockRequest("time", 0, "Asia/Tbilisi", "Tbilisi, Georgia"),
        ),
        ("What time is it in Australia?", DeclinedRequest("clock", "unknown_location")),
        ("What is 2 plus 3, times 4?", DeclinedRequest("calculate", "malformed")),
        ("What is 2 plus times 4?", DeclinedRequest("calculate", "malformed")),
        ("sine of 30", DeclinedRequest("calculate", "inexact")),
        ("(" * 140 + "1+1" + ")" * 140, DeclinedRequest("calculate", "too_large")),
        ("what is " + "9*" * 50_000 + "9", DeclinedRequest("calculate", "too_large")),
        ("Please remind me to feed the cat", DeclinedRequest("decline", "reminder")),
        ("Can you call my sister?", DeclinedRequest("decline", "message")),
        ("Will it snow tonight?", DeclinedRequest("decline", "weather")),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_request_is_parsed(text, expected):
    assert parse_request(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("what's, um, twenty-three minus forty", "-17"),
        ("2 plus 3 times 4", "14"),
        ("I'm stuck, what's 1.5 times 4?", "6"),
        ("6 divided by 1/2", "12"),
        ("8/2^2", "2"),
        ("2½ \N{MULTIPLICATION SIGN} 2⁴", "40"),
        ("minus three squared", "9"),
        ("-3^2", "-9"),
        ("two to the tenth power", "1024"),
        ("80 plus 15%", "92"),
        ("15 percent of a hundred dollars", "15"),
        ("add two hundred and five and three", "208"),
        ("multiply 2 plus 3 by 4", "20"),
        ("cube root of -27", "-3"),
        ("five factorial", "120"),
        ("1" + "0" * 40 + " + 1", "1" + "0" * 39 + "1"),
    ],
)
def test_arithmetic_is_read_as_it_is_meant(text, expected):
    assert evaluate_arithmetic(parse_request(text).expression) == expected


@pytest.mark.parametrize(
    "text",
    [
        "What time does the library close?",
        "What day is Christmas?",
        "I had a great time",
        "Over in Narnia, what time is it?",
        "Do you have time?",
        "Give me time",
        "Time.",
        "What day was it?",
        "What time is it tomorrow?",
        "A train leaves at two and takes an hour. What time is it?",
        "What is 17 times 23 in binary?",
        "5 dollars plus 3 euros",
        "What is 9/11?",
        "3-1",
        "Remind me what a verb is",
        "Call me Sam",
        "What is weather?",
        "",
        "a " * MAX_REQUEST_CHARACTERS,
    ],
    ids=lambda text: text[:40],
)
def test_other_utterances_are_left_to_the_llm(text):
    assert parse_request(text) is None
