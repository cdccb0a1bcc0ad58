"""Tests answers as people give them. Each table maps a result to utterances separated by `|`."""

from fractions import Fraction

import pytest

from cuecard.language.answer_parser import parse_answer
from cuecard.language.answer_tagger import AnswerExpectation

AGAIN = "ask again"


def build_cases(kind, question, table, *, choices=(), correct=(), language="en"):
    names = correct if kind == "word" else choices
    expectation = AnswerExpectation(
        kind=kind, language=language, question=question, choices={name: [] for name in names}
    )
    return [
        pytest.param(expectation, correct, text, expected, id=f"{question[:24]}-{text}")
        for expected, texts in table.items()
        for text in texts.split("|")
    ]


NUMBER_CASES = [
    *build_cases(
        "number",
        "What is the number?",
        {
            Fraction(
                3, 4
            ): "three quarters|3 over 4|¾|three-fourths|3/4ths|nought point seven five",
            Fraction(5, 2): "2½|2 1/2|two and a half|2 and 1/2|five halves",
            Fraction(-7, 4): "minus one and three quarters",
            Fraction(1, 2): "half|a half|one half|oh point five",
            Fraction("3.05"): "three point oh five|three pounds and five pence",
            Fraction("3.5"): "£3.50|three pounds fifty",
            2_500_000: "2.5 million|two point five million|two and a half million"
            "|2 million 500 thousand",
            3_000_000_000: "three billion|3 billion",
            500_000: "half a million|5 hundred thousand",
            502: "5 hundred and two|five oh two|five zero two|5-0-2|5, 0, 2",
            5000: "5k|5K|five grand|5 thousand",
            24: "two dozen|twenty for|twenty, um, four|twenty, er, twenty-four",
            12: "a dozen|is it like 12 or summat|about twelve|twelve or so|twelve, innit|tweeelve",
            75: "75%|seventy-five per cent",
            1984: "nineteen eighty-four|one nine eight four",
            7741: "double seven four one",
            16: "six- sixteen|sixty, sorry, sixteen|Fifteen. Make it sixteen.",
            AGAIN: "10:10|5²|1/2/2030|three and|two and two|twenty-odd|5 to 6|at least 5|up to 5"
            "|a million and a half|a few hundred|the third|12, I mean...|12, just kidding"
            "|one of them|half past ten"
            "|a couple of hundred|3 out of 4|five million-ish",
        },
    ),
    *build_cases(
        "number",
        "What is 26 plus 26?",
        {
            52: "the answer is 52 because 25 and 25 is 50|52 cos I doubled it|26 and 26 makes 52"
            "|25 and 25 is 50, and 2 more, so 52|I counted on my fingers and got 52"
            "|52, I did it in my head|I'm not sure but I think 52|52 but I'm not sure|Isn't it 52?"
            "|It comes to 52|52, 26 plus 26 is 52|oh that's easy, 52|What's 26 plus 26... 52"
            ""
            "|2 times 26 is 52|I wanna say 52|I don't know maybe 52|51 because, no wait, 52"
            "|Is the answer 52?|it's gotta be 52 right|52 I think miss",
            50: "50|50, because 25 and 25|52 because it's double, no, 50",
            AGAIN: "25 and 25 is 50|I don't think the answer is 52|52 percent|1, 2, 3"
            "|it's on page 52"
            "|can you help me with question 2|My nan is 52|I have a cat. She's 9|it's close to 52"
            "|52 and 53|double 26|First|I know nothing|52, that's not it|it's less than 52"
            "|Did you say 26?|Do we get 10 minutes?|give me 5|Can I have 2 goes?",
        },
        correct=[52],
    ),
    *build_cases(
        "number",
        "How many of you are there?",
        {
            4: "a party of four|four adults|there'll be 4 of us|we're four|four including me"
            "|just the four of us|table for four please|three, actually four",
            1: "just me|I'm on my own|one",
            AGAIN: "me and three|three plus me|three and him|I'm 8|three, my son is coming too"
            "|at 7|4 more|50 percent|four each|3 or 4|one two three|Is there a table for four?"
            "|three with me and her|table 4|maybe four, maybe five",
        },
    ),
    *build_cases(
        "number",
        "How old are you?",
        {
            7: "I'm 7|seven years old|I just turned seven",
            AGAIN: "I'll be 8|he is 7|I'm in year 5|nearly 8",
        },
    ),
    *build_cases(
        "number",
        "How many minutes are in 2 hours?",
        {120: "120 mins|2 hours is 120 minutes|one twenty", AGAIN: "120 hours|120 seconds"},
        correct=[120],
    ),
    *build_cases("number", "How many nights will you stay?", {AGAIN: "4 people|three of us"}),
    *build_cases(
        "number", "Tom has 12 and eats 4. How many now?", {AGAIN: "he eats 4"}, correct=[8]
    ),
    *build_cases("number", "How many quarters make a whole?", {4: "four quarters"}, correct=[4]),
    *build_cases("number", "How many more has Sam?", {3: "he has 3 more", 0: "none"}, correct=[3]),
    *build_cases("number", "How many kilometres did you run?", {5: "5k|five km"}),
    *build_cases("number", "Which floor?", {3: "the third|3rd floor", 21: "twenty-first"}),
    *build_cases("number", "Rate us from 1 to 10.", {8: "8 out of 10|I'd give it an eight"}),
    *build_cases(
        "number",
        "What is 2 divided by 3?",
        {Fraction(2, 3): "two thirds|0.67|0.666|four sixths", Fraction("0.7"): "0.7"},
        correct=[Fraction(2, 3)],
    ),
    *build_cases(
        "number",
        "Simplify 6/8.",
        {Fraction(3, 4): "3/4|six eighths is three quarters|75 percent", AGAIN: "six eighths"},
        correct=[Fraction(3, 4)],
    ),
    *build_cases(
        "number",
        "What is 7 times 8?",
        {56: "seven eights are 56|7 x 8 = 56|56, 7 times 8 is 56", 50: "50, 7 times 8 is 50"},
        correct=[56],
    ),
    *build_cases(
        "number",
        "Koliko je 3 podijeljeno s 4?",
        {
            Fraction(3, 4): "tri četvrtine|tri kroz četiri|0,75|mislim da je 75 posto",
            Fraction(5, 2): "dva i pol",
            3_000_000: "3 milijuna",
        },
        correct=[Fraction(3, 4)],
        language="hr",
    ),
]

CHOICE_CASES = [
    *build_cases(
        "choice",
        "Would you like green tea, coffee or hot chocolate?",
        {
            "coffee": "two coffees please|a cup of coffee|Could I get a coffee, please?|option two"
            "|coffee with two sugars|coffee, no milk|the middle one|I wouldn't mind a coffee"
            "|No tea, coffee please|coffee because tea is boring|Coffee, I'm exhausted"
            "|I had tea earlier, so coffee|My wife wants tea, I'll have coffee|coffee if that's ok"
            "|I don't want tea or hot chocolate, coffee|Coffee sounds lovely|I'm freezing. Coffee.",
            "green tea": "I can't do coffee, so tea|tea|the green one"
            "|I'd rather have tea than coffee",
            "hot chocolate": "a large hot chocolate|chocolate please|hotchocolate",
            AGAIN: "coffee makes me ill|do you have coffee|Coffee? Yuck.|I've had enough coffee"
            "|tea and coffee|tea, and I want coffee|If there's no tea, I'll have coffee"
            "|I'm off coffee"
            "|Coffee, I can't stand it|I'm good for coffee|iced tea|anything but coffee"
            "|tea no coffee"
            "|I can't live without coffee|How much is the coffee?|coffee, never mind"
            "|I'm sick of, um, coffee|I don't want tea or coffee"
            "|I already have a coffee|coffee for me and tea for her|Coffee? No thanks."
            "|Coffee, that's disgusting|Coffee? We had that earlier.",
        },
        choices=["green tea", "coffee", "hot chocolate"],
    ),
    *build_cases(
        "choice",
        "Would you like it with milk, or black?",
        {
            "black": "without milk|no milk thanks|anything but milk",
            AGAIN: "not black|hold the milk",
        },
        choices=["milk", "black"],
    ),
    *build_cases(
        "choice",
        "Sales, support or accounts?",
        {
            "accounts": "I need help with my account|I'd like to speak to someone in accounts"
            "|put me through to accounts|I've got a question about accounts",
            AGAIN: "I forgot my account|I can't do sales"
            "|sales sent me|I spoke to sales|I'm from sales|I work in sales",
        },
        choices=["sales", "support", "accounts"],
    ),
    *build_cases(
        "choice",
        "9 am, 10:30 am or 1 pm?",
        {
            "9 am": "nine|9:00|09:00|nine in the morning|9AM|the nine o'clock one|the first one",
            "10:30 am": "half past ten|half ten|10.30|1030|10-30|Good morning, 10:30 a.m. please",
            "1 pm": "one|at one|13:00|the afternoon one|1 p.m.|not nine, one o'clock",
            AGAIN: "9 pm|ten|9:30|the morning|Good afternoon|after nine|nine or one|ten to nine",
        },
        choices=["9 am", "10:30 am", "1 pm"],
    ),
    *build_cases(
        "choice",
        "Monday at 9 am or Tuesday at 2 pm?",
        {"Tuesday at 2 pm": "Tuesday|two o'clock on Tuesday", AGAIN: "Monday at two|Tuesday at 5"},
        choices=["Monday at 9 am", "Tuesday at 2 pm"],
    ),
    *build_cases(
        "choice",
        "Sugar free or regular?",
        {"sugar free": "sugar-free", AGAIN: "sugar|with sugar"},
        choices=["sugar free", "regular"],
    ),
    *build_cases(
        "choice",
        "Is 7 odd or even?",
        {"odd": "it's not even|7 is odd", "even": "even"},
        choices=["odd", "even"],
        correct=["odd"],
    ),
    *build_cases(
        "choice",
        "Kava ili čaj?",
        {"kava": "kavu, molim|htio bih kavu s mlijekom", AGAIN: "bez kave|imate li kavu"},
        choices=["kava", "čaj"],
        language="hr",
    ),
]

WORD_CASES = [
    *build_cases(
        "word",
        "Which part of a plant makes food?",
        {
            "leaf": "the leaves|it's called a leaf|they make it in their leaves|leaves, we did this"
            "|the leaf because it's green|is it the leaf or something",
            "roots": "the roots|roots I think|leaf, no, roots",
            "flower bud": "the flower bud",
            AGAIN: "roots and leaves|leaf litter|tea leaf|I need the toilet|this is boring|I forget"
            "|it isn't the leaf|it's next to the leaf|leaves, it's roots|dinosaurs are cool"
            "|you're silly|idk",
        },
        correct=["leaf"],
    ),
    *build_cases(
        "word", "What is the plural of cat?", {"cats": "cats", AGAIN: "cat"}, correct=["cats"]
    ),
    *build_cases(
        "word",
        "Which gas do plants take in?",
        {
            "carbon dioxide": "they take in carbon dioxide from the air",
            "carbon monoxide": "carbon monoxide",
            AGAIN: "stop|next|CO2|carbon|carbon dioxyde",
        },
        correct=["carbon dioxide"],
    ),
]

YES_NO_CASES = [
    *build_cases(
        "yes_no",
        "Is a whale a mammal?",
        {"yes": "Yes, it breathes air|It is", AGAIN: "okay"},
        correct=["yes"],
    ),
    *build_cases(
        "yes_no",
        "A table for 3 on Monday. Is that right?",
        {
            "yes": "yep thats right ta|yesss|yeah, cheers mate|yes, three on Monday"
            "|Yes, that's all correct"
            "|yes that's perfect thank you",
            "no": "nope four|No way, I said Tuesday|that's not right|no it's for four",
            AGAIN: "Yes, today|yes, one|maybe yes|Is that right?|No, that's fine"
            "|No, that's right thanks|yes, only Monday"
            "|Yes, unless it rains|yeah right|Yes, and|Yes, I think it was Tuesday|Are you sure?"
            "|Yes, for two|No changes|Right, so where do I go?|It is nice|is it okay"
            "|Yes, we have a dog",
        },
    ),
    *build_cases(
        "yes_no",
        "Have you been here before?",
        {
            "yes": "I have|Yes, back in March",
            "no": "I haven't, it's my first visit|we have not|not just yet",
            AGAIN: "I'm not really sure|Yes, but not to this branch|Okay, where is the lift"
            "|my wife has",
        },
    ),
]

SENTENCE_CASES = [
    *build_cases(
        "choice",
        "Cancel the booking or sit outside?",
        {"cancel the booking": "cancel", "sit outside": "outside", AGAIN: "I've been outside"},
        choices=["cancel the booking", "sit outside"],
    ),
    *build_cases(
        "yes_no",
        "Would you like me to call you a taxi?",
        {
            "yes": "Yes please, my feet are killing me|That'd be great|Yes, thanks for asking"
            "|God yes|If you wouldn't mind",
            "no": "I'm alright, thanks|Please don't|I'd prefer not to|That won't be necessary",
            AGAIN: "Yes, I'd like a bus|Yes, my wife needs one too|Okay, I'm walking|Maybe not"
            "|Yes, I'll call it myself|Okay, I'll think about it|I don't mind|I can't say",
        },
    ),
    *build_cases("yes_no", "Would you like anything else?", {AGAIN: "That's great|That's it"}),
    *build_cases(
        "yes_no",
        "A haircut on Friday. Is that correct?",
        {"yes": "Perfect", "no": "That's not what I booked", AGAIN: "Friday is right|I'm fine"},
    ),
    *build_cases(
        "yes_no",
        "Do you have a loyalty card?",
        {"yes": "I have one", "no": "I haven't got one|Never had one", AGAIN: "I have a question"},
    ),
    *build_cases(
        "number",
        "How many nights will you be staying?",
        {
            3: "We've booked three nights|Friday to Monday, so three|Three, it's our anniversary"
            "|two, well, three|three, one in each room",
            AGAIN: "We stayed three nights last year|My friend stayed three nights|three miles",
        },
    ),
    *build_cases(
        "number",
        "How far is the station?",
        {3: "three miles|it's just three|it shows 3", AGAIN: "three minutes|it opens at 3"},
    ),
    *build_cases(
        "number",
        "How many sides does a pentagon have?",
        {5: "It has five straight sides", AGAIN: "I have five fingers|It's lunch at five"},
        correct=[5],
    ),
    *build_cases(
        "choice",
        "Soup or salad?",
        {
            "salad": "Caesar salad|Salad, soup makes a mess|Soup is too hot, give me the salad"
            "|I want to sample the salad",
            AGAIN: "Soup, salad on the side|I want to complain about the soup"
            "|I need to cancel the soup|I spilled the soup",
        },
        choices=["soup", "salad"],
    ),
    *build_cases(
        "choice",
        "Small, large or enormous?",
        {"small": "the smallest you have", "large": "the largest", "enormous": "enormus"},
        choices=["small", "large", "enormous"],
    ),
    *build_cases(
        "choice",
        "2 pm, 9 am or 11 am?",
        {"9 am": "the earliest", "2 pm": "the latest one"},
        choices=["2 pm", "9 am", "11 am"],
    ),
    *build_cases(
        "word",
        "What is it called when a solid becomes a liquid?",
        {
            "melting": "the ice melted|melting like a candle|it looks odd but it's melting",
            AGAIN: "meltdown or melting|I saw some melting",
        },
        correct=["melting"],
    ),
    *build_cases(
        "word",
        "What do bees collect?",
        {
            "nectar": "Bees drink nectar|they collect nectar and make some honey",
            "honey": "they collect honey",
            AGAIN: "nekter|they collect nectar and honey"
            "|they never go looking for nectar|they don't drink the nectar",
        },
        correct=["nectar"],
    ),
    *build_cases(
        "word", "What is the plural of child?", {"childs": "childs"}, correct=["children"]
    ),
]


@pytest.mark.parametrize(
    ("expectation", "correct_answers", "text", "expected"),
    [*NUMBER_CASES, *CHOICE_CASES, *WORD_CASES, *YES_NO_CASES, *SENTENCE_CASES],
)
def test_an_answer_is_accepted_only_if_it_is_understood(
    expectation, correct_answers, text, expected
):
    kind, value = parse_answer(text, expectation, correct_answers)
    assert (value if kind == "answer" else AGAIN) == expected
