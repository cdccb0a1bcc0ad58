"""Finds the constructions that no planner handles: questions, retractions, conditions and times."""

import re
from itertools import pairwise

from cuecard.language.number_parser import tokenize_with_numbers
from cuecard.language.robot_lines import format_robot_line
from cuecard_robot.planning.nlu.command_parser import DISCARD, is_action_verb
from cuecard_robot.planning.nlu.entity_linker import ARTICLES, LinkedWord, split_words
from cuecard_robot.planning.nlu.parsed_request import ParsedRequest
from cuecard_robot.world.model import World
from cuecard_robot.world.skills import BUILTIN_SKILLS

INTERJECTION = r"(hey|hi|hello|oh|um|uh|er|erm|hmm|so|well|ok|okay|yes|yeah|right|robot|please)"
RETRACTION = (
    r"(no(?= [,.]| the| an? |$)|nope|never ?mind|cancel|forget|scratch|wait|oops|sorry|actually"
    r"|i meant?|rather(?! than)|kidding|joking|second thoughts?|my mind)"
)
POLITE_REQUEST = (
    r"((how )?(can|could|would|will) you(?! have | tell | ever )( mind| be able to)?"
    r"|do you mind|why do not you"
    r"|do you think you (can|could)|(can|could|may) (i|we)(?= (please )?(have|get|<verb>))"
    r"|(how|what) about)"
)
COURTESY = (
    r"(if you (can|could|would|please|do not mind)(?= [,.]|$)|good (morning|afternoon|evening)"
    r"|oh no|thank you( (very|so) much)?|right (now|away))"
)
_QUESTION = (
    rf"(^|(?<=[,.] ))(({INTERJECTION}|and|but) )*(?!{POLITE_REQUEST}|what an? )"
    r"(wh(at|o|y|ere|ich)|how|is|are|was|were|did|does|has|should|shall|can|could|may|would|will"
    r"|(do|have) (you|i|we))"
)
_CONDITION = r"if|unless|otherwise|whether|provided|providing|assuming|as long as|in case"
_TIME = (
    r"when(ever)?|while(?! you <verb>)|before|after(wards?)?|until|till|once|during|as soon as"
    r"|later|tomorrow|tonight|yesterday|noon|midday|midnight|o clock|daily|weekly"
    r"|(morning|afternoon|evening|night|minute|hour|day|week|weekend|month)s?"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)days?|(at|by|around) <number>|in a (bit|moment)"
)


def find_unsupported_reason(request: ParsedRequest) -> str | None:
    """Return the spoken reason why `request` must not move the robot, or None."""
    tokens = tokenize_request(request)
    ignored = match_indexes(COURTESY, tokens)
    # A custom skill may be called "wait", or take "morning" as an argument.
    skill_words = get_skill_words(request.world)
    ignored |= {index for index, token in enumerate(tokens) if token in skill_words}
    # The verb matters here: "can I have" is a request, and "can I open" is a question.
    if match_indexes(_QUESTION, [word.text for word in request.words]) - ignored:
        return format_robot_line("unsupported_question")
    if match_indexes(_CONDITION, tokens) - ignored:
        return format_robot_line("unsupported_condition")
    if match_indexes(_TIME, tokens) - ignored:
        return format_robot_line("unsupported_time")
    # An opening "no" or "sorry" has nothing before it to retract.
    opening = match_indexes(rf"^(({INTERJECTION}|{RETRACTION}|[,.]) )+\S+", tokens)
    if match_indexes(RETRACTION, tokens) - ignored - opening:
        return format_robot_line("unsupported_retraction")
    return (
        format_robot_line("unsupported_question") if _only_mentions_task(request, tokens) else None
    )


def tokenize_request(request: ParsedRequest) -> list[str]:
    """Return a token for each word, with a placeholder for a verb, a name or a number."""

    def to_token(index: int, word: LinkedWord) -> str:
        if index in request.parse.verb_indexes:
            return "<verb>"
        if word.kind:
            return f"<{word.kind}>"
        is_number = any(part.number is not None for part in tokenize_with_numbers(word.text, "en"))
        return "<number>" if is_number else word.text

    return [to_token(index, word) for index, word in enumerate(request.words)]


def match_indexes(pattern: str, tokens: list[str]) -> set[int]:
    """Return the indexes of the `tokens` that `pattern` matches, when they are joined by spaces."""
    text, indexes = " ".join(tokens), set[int]()
    for match in re.finditer(rf"(?<!\S)(?:{pattern})(?!\S)", text):
        indexes.update(
            range(text.count(" ", 0, match.start()), text.count(" ", 0, match.end()) + 1)
        )
    return indexes


def get_skill_words(world: World) -> set[str]:
    """Return the words that describe the world's custom skills and their enumerated arguments."""
    texts: list[str] = []
    for name, skill in world.skills.items():
        if name not in BUILTIN_SKILLS:
            texts += [name, skill.does or ""]
            texts += [
                value
                for argument_type in skill.arguments.values()
                if isinstance(argument_type, list)
                for value in argument_type
            ]
    return set(split_words(" ".join(texts)))


def _only_mentions_task(request: ParsedRequest, tokens: list[str]) -> bool:
    """Return whether a name is asked about, or follows a verb that is not in the imperative."""
    name_indexes = [index for index, word in enumerate(request.words) if word.kind]
    if not name_indexes:
        return False
    is_question = "?" in request.text and not match_indexes(f"{POLITE_REQUEST}|please", tokens)
    if commands := request.parse.commands:
        # STT can add a question mark to a command, so it counts only where a mistake is costly.
        return is_question and any(command.action == DISCARD for command in commands)
    # A name that is also a verb, such as "bin", is the verb only before an article.
    return is_question or any(
        is_action_verb(word.text) and (not word.kind or following.text in ARTICLES)
        for word, following in pairwise(request.words[: name_indexes[-1] + 1])
    )
