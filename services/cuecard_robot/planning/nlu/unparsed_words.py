"""Finds the words of a command that the grammar did not use, since any of them may change it."""

from cuecard.messages.robot import Plan
from cuecard_robot.planning.nlu.command_parser import DISCARD
from cuecard_robot.planning.nlu.constraint_parser import PATTERN_REGEXES, find_avoidance_spans
from cuecard_robot.planning.nlu.entity_linker import (
    ARTICLES,
    PUNCTUATION,
    build_word_set,
    get_object_traits,
    stem_word,
)
from cuecard_robot.planning.nlu.negation import GENERIC_NOUNS, NEGATION_WORDS, UNIVERSAL_QUANTIFIERS
from cuecard_robot.planning.nlu.parsed_request import ParsedRequest
from cuecard_robot.planning.nlu.reference_resolver import NOUN_PHRASE_WORDS, NUMBERS
from cuecard_robot.planning.nlu.unsupported_constructions import (
    COURTESY,
    INTERJECTION,
    POLITE_REQUEST,
    RETRACTION,
    get_skill_words,
    match_indexes,
    tokenize_request,
)

_GRAMMAR_WORDS = build_word_set(
    "me us to of for with from in on at into onto inside off out up down over back away and or but "
    "plus which is are has here there now then also just too as well thanks cheers ahead rid "
    "floor whole everywhere else free really sure fine yep yup gripper claw"
)
_NAME = r"<(object|place|region|keep_out)>"
_WORD = r"[^\s,.]+"
_CLAUSE_START = r"(^|(?<=[,.] ))"
_CLAUSE_END = r"(?= [,.]|$)"
_PLAIN_WORDS = rf"( (?!<verb>){_WORD})*"
_PRODUCTIONS = [
    COURTESY,
    INTERJECTION,
    "((i|we) )?do(?= not)",
    rf"^(({INTERJECTION}|{RETRACTION}|[,.]) )*{RETRACTION}",
    # These phrases may precede a verb.
    rf"({POLITE_REQUEST}|(i|we)( would)? (like|want|need) you to|let|while you|be sure to)"
    rf"(?=( {INTERJECTION}| just| also| kindly| ,)* <verb>)",
    rf"(i|we)( would| just| really)?(?= <verb>)|{POLITE_REQUEST}{_CLAUSE_END}",
    # These phrases exclude a region, which `apply_constraints` then avoids.
    rf"(keep|without {_WORD}) the <region>( dry)?|<verb> the {_NAME} alone",
    rf"{_CLAUSE_START}the <region> is {_WORD}( limits)?",
    rf"(in|using) (an? )?({'|'.join(PATTERN_REGEXES.values())})\w*( pattern)?",
    *(rf"({regex})\w*" for regex in PATTERN_REGEXES.values()),
]
_REASON = (
    rf"{_CLAUSE_START}({INTERJECTION} )*(i|we|(the|my|this) {_NAME} (is|are))"
    rf"{_PLAIN_WORDS}{_CLAUSE_END}"
)
_DESCRIPTION = rf"(something|anything)( (?!(and|then|or|not|for|<verb>)(?!\S)){_WORD}){{1,4}}"
# Each word of these phrases is in the vocabulary, but the grammar would ignore or misparse it.
_MISPARSED_PHRASES = [
    r"(?<=<verb> )(away|back|out) (from|of)(?= the <place>)",
    r"or(?=( the)? <(place|region)>)",
    r"her(?= (the|an?|some) )",
    rf"(but|or|next)(?= \.|$)|(in|for) <number>|(?<=> )<number>{_CLAUSE_END}",
]
# In a later clause, these reorder or replace what an earlier one asked for.
_REVISIONS = build_word_set("first instead")
_EXCLUSION = rf"({'|'.join(sorted(NEGATION_WORDS))}|(other|rather) than|instead of|apart from)"


def find_unparsed_words(request: ParsedRequest, plan: Plan) -> list[str]:
    """Return the words of `request` that neither the grammar nor `plan` accounts for."""
    tokens, words = tokenize_request(request), request.words
    parsed = _find_vocabulary_indexes(request, tokens) - _find_misparsed_indexes(tokens)
    parsed |= {index for span in find_avoidance_spans(words) for index in span}
    for production in _PRODUCTIONS:
        parsed |= match_indexes(production, tokens)
    # A reason is accepted only before the commands. After them, it may retract them: "I lied".
    first_verb_index = min(request.parse.verb_indexes, default=0)
    parsed |= {index for index in match_indexes(_REASON, tokens) if index < first_verb_index}
    if all(command.action != DISCARD for command in request.parse.commands):
        # The LLM uses a description to choose among the objects.
        parsed |= match_indexes(_DESCRIPTION, tokens) | _find_adjective_indexes(request, tokens)
    parsed = _add_object_indexes(request, plan, tokens, parsed)
    return [word.text for index, word in enumerate(words) if index not in parsed]


def _find_vocabulary_indexes(request: ParsedRequest, tokens: list[str]) -> set[int]:
    """Return the indexes of the words that the grammar reads wherever they occur."""
    vocabulary = (
        ARTICLES
        | PUNCTUATION
        | UNIVERSAL_QUANTIFIERS
        | GENERIC_NOUNS
        | NOUN_PHRASE_WORDS
        | _GRAMMAR_WORDS
    )
    vocabulary |= get_skill_words(request.world) | {"<verb>", "<place>", "<region>"}
    trait_stems = set[str]().union(*get_object_traits(request.world).values())
    return {
        index
        for index, (token, word) in enumerate(zip(tokens, request.words, strict=True))
        if token in vocabulary
        or word.text in vocabulary | NUMBERS.keys()
        or word.text.isdecimal()
        or (not word.kind and stem_word(word.text) in trait_stems)
    }


def _find_misparsed_indexes(tokens: list[str]) -> set[int]:
    indexes = match_indexes("|".join(_MISPARSED_PHRASES), tokens)
    first_clause = match_indexes(rf"^.*?{_NAME}.*?( [,.]| and| but|$)", tokens)
    revisions = {index for index, token in enumerate(tokens) if token in _REVISIONS}
    return indexes | (revisions - first_clause)


def _find_adjective_indexes(request: ParsedRequest, tokens: list[str]) -> set[int]:
    """Return the indexes of the words that describe a kind of object, as in "a cold drink"."""
    trait_stems = set[str]().union(*get_object_traits(request.world).values())
    return {
        index
        for index, (article, noun) in enumerate(zip(tokens, tokens[2:], strict=False), 1)
        if article in ("a", "an") and stem_word(noun) in trait_stems and not noun.endswith("s")
    }


def _add_object_indexes(
    request: ParsedRequest, plan: Plan, tokens: list[str], parsed: set[int]
) -> set[int]:
    """Add to `parsed` the objects that `plan` uses, and the exclusions that it obeys."""
    words, known_traits = request.words, get_object_traits(request.world)
    arguments = {value for step in plan.steps for value in step.args.values()}
    used_traits = set[str]().union(*(known_traits.get(name, ()) for name in arguments))
    unused_traits = set[str]().union(*known_traits.values()) - used_traits
    result = parsed | match_indexes("<object> of", tokens)  # As in "a cup of water".
    for index, word in enumerate(words):
        places = {request.world_state.get_object_place(name) for name in word.names}
        is_destination = tokens[max(index - 2, 0) : index] == ["to", "the"] and places & arguments
        if word.kind == "object" and (arguments & set(word.names) or is_destination):
            result.add(index)
    for start in match_indexes(_EXCLUSION, tokens):
        indexes = range(start, len(words))
        end = next((index for index in indexes if tokens[index] in PUNCTUATION), len(words))
        scope = words[start:end]
        names = {name for word in scope for name in word.names}
        stems = {stem_word(word.text) for word in scope}
        if (names or stems & unused_traits) and not names & arguments:
            result.add(start)
            result |= {
                index for index in range(start, end) if words[index].kind or tokens[index] == "or"
            }
    return result
