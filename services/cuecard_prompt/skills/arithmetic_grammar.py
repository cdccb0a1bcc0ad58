"""Parses an English request for arithmetic. Every word must be consumed."""

import re
from collections import deque

from cuecard.language.arithmetic import MAX_EXPRESSION_CHARACTERS
from cuecard_prompt.skills import arithmetic_tokens as lexer
from cuecard_prompt.skills.arithmetic_tokens import Token, tokenize_arithmetic
from cuecard_prompt.skills.normalization import INQUIRY_PATTERN
from cuecard_prompt.skills.requests import CalculationRequest, DeclinedRequest

MAX_TOKEN_COUNT = 80
MAX_DAY_OF_MONTH = 31
_QUESTION = re.compile(
    rf"(?:{INQUIRY_PATTERN} )?(?:help me )?"
    r"(?:(?:calculate|compute|solve|evaluate|work out|figure out|find|do):? )?"
    r"(?:(?:what|how much)(?: do (?:you|i) get (?:if|when) (?:you|i)| is| are| does| do)? )?"
    r"(?:the (?:(?:answer|solution) to|result of|value of) )?"
    r"(?P<body>.+?)"
    r"(?P<suffix> ?=[ ?]*| (?:is|equals?|equal to|makes?|comes? to)(?: what| how much)?)?"
)
_BINARY_FORMS = (
    (r"(?:add|add up|add together|(?:the )?sum of) (.+?) (?:and|to|plus) (.+)", lexer.PLUS),
    (r"(?:add|add up|add together|(?:the )?sum of) (.+) and (.+?)(?: together)?", lexer.PLUS),
    (r"(?:subtract|take away|take) (.+?) (?:away )?from (.+)", lexer.MINUS),
    (r"(?:multiply|times|(?:the )?product of) (.+?) (?:by|and|with|times) (.+)", lexer.TIMES),
    (r"(?:multiply|(?:the )?product of) (.+) (?:by|and) (.+?)(?: together)?", lexer.TIMES),
    (r"divide (.+) by (.+)", lexer.DIVIDE),
)
_CURRENCY = re.compile(r"[$£€]| (?:dollar|pound|euro)s?\b")
_NOT_ARITHMETIC = re.compile(
    r"9/11|24/7|7[/-]11|20/20|50[/-]50"  # Names and idioms.
    r"|\d{1,2}([/-])\d{1,2}\1(?:\d\d){1,2}|\d{4}-\d\d-\d\d"  # Dates.
    r"|\+?[\d ()-]*\d{3}-\d{4}"  # Phone numbers and ranges of years.
)
_TYPED_EXPRESSION = re.compile(r"[a-z' ]{0,30}[\d(][\d\s.,()+*/^x-]++[=? ]*", re.IGNORECASE)


def parse_arithmetic_request(text: str) -> CalculationRequest | DeclinedRequest | None:
    """Parse the output of `normalize_request`."""
    has_pause, text = ", " in text, text.replace(", ", " ")
    if not (match := _QUESTION.fullmatch(text)) or _NOT_ARITHMETIC.fullmatch(body := match["body"]):
        return None
    is_question = body != text
    if not is_question and _is_score_or_date(body):
        return None
    if len({name.removesuffix("s") for name in _CURRENCY.findall(body)}) == 1:
        body = _CURRENCY.sub("", body)
    tokens = _tokenize_binary_form(body) or tokenize_arithmetic(body) or []
    operand_count = sum(token.kind in ("number", "fraction") for token in tokens)
    if not operand_count or not _has_operation(tokens):
        return None
    if len(tokens) > MAX_TOKEN_COUNT:
        return DeclinedRequest("calculate", "too_large")
    try:
        expression = _ExpressionParser(tokens).parse_tokens()
    except SyntaxError:
        is_attempt = is_question and operand_count > 1
        return DeclinedRequest("calculate", "malformed") if is_attempt else None
    if has_pause and len({token.code for token in tokens if token.kind == "infix"}) > 1:
        return DeclinedRequest("calculate", "malformed")  # "2 plus 3, times 4" has two readings.
    if lexer.TRANSCENDENTAL in tokens:
        return DeclinedRequest("calculate", "inexact")
    if len(expression) > MAX_EXPRESSION_CHARACTERS:
        return DeclinedRequest("calculate", "too_large")
    read_back = "" if lexer.OPEN in tokens else " ".join(token.words for token in tokens)
    return CalculationRequest(expression, read_back)


def is_typed_expression(text: str) -> bool:
    """Return whether `text`, of any length, is digits and operators after a few words."""
    return any(sign in text for sign in "+*/^") and bool(_TYPED_EXPRESSION.fullmatch(text))


def _is_score_or_date(text: str) -> bool:
    """Return whether `text` is more likely "3-1", "12/25" or "120 over 80" than arithmetic."""
    if match := re.fullmatch(r"(\d+)/(\d+)", text):
        left, right = int(match[1]), int(match[2])
        return right > 0 and left <= MAX_DAY_OF_MONTH and (left <= right or left % right != 0)
    return bool(re.fullmatch(r"\d+(?:-\d+)+|\d+ over \d+|(?:double|root) \w+", text))


def _has_operation(tokens: list[Token]) -> bool:
    first, *others = tokens
    operators = others if first.kind == "infix" else tokens  # A leading sign is not an operation.
    return any(
        token.kind in ("infix", "prefix", "postfix", "link") and token != lexer.NEGATIVE
        for token in operators
    )


def _tokenize_binary_form(text: str) -> list[Token] | None:
    """Return the infix form of a request such as "subtract 8 from 25"."""
    for pattern, operator in _BINARY_FORMS:
        if match := re.fullmatch(pattern, text):
            left, right = map(tokenize_arithmetic, match.groups())
            if left and right:
                left, right = (
                    [lexer.OPEN, *side, lexer.CLOSE] if len(side) > 1 else side
                    for side in ((right, left) if operator == lexer.MINUS else (left, right))
                )
                return [*left, operator, *right]
    return None


class _ExpressionParser:
    """Translates tokens to the syntax of the `calculate` tool, which applies infix precedence."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = deque(tokens)

    def parse_tokens(self) -> str:
        """Return the expression, or raise `SyntaxError`."""
        expression = self._parse_expression()
        if self._tokens:
            raise SyntaxError
        return expression

    def _parse_expression(self) -> str:
        expression, starts_with_percentage = self._parse_term()
        while operator := self._accept_token("infix"):
            term, is_percentage = self._parse_term()
            if is_percentage and not starts_with_percentage and operator.code in ("+", "-"):
                expression = f"({expression})*(1{operator.code}{term})"  # 80 plus 15% is 92.
            else:
                expression += operator.code + term
        return expression

    def _parse_term(self) -> tuple[str, bool]:
        """Return the next term, and whether it is a percentage of nothing in particular."""
        if self._tokens and self._tokens[0] == lexer.MINUS:
            self._tokens.popleft()
            return f"-{self._parse_term()[0]}", False
        is_fraction = bool(self._tokens) and self._tokens[0].kind == "fraction"
        term = self._parse_operand()
        while operator := self._accept_token("postfix"):
            term = operator.code.format(term)
        if percent := self._accept_token("percent"):
            term = percent.code.format(term)
        if (percent or is_fraction) and (link := self._accept_token("link")):
            return link.code.format(term, self._parse_term()[0]), False
        return term, percent is not None

    def _parse_operand(self) -> str:
        if function := self._accept_token("prefix"):
            is_negative = bool(self._tokens) and self._tokens[0] == lexer.MINUS
            operand = f"({self._parse_term()[0]})" if is_negative else self._parse_operand()
            return function.code.format(operand)
        if number := self._accept_token("number") or self._accept_token("fraction"):
            return number.code
        if self._accept_token("("):
            expression = self._parse_expression()
            if self._accept_token(")"):
                return f"({expression})"
        raise SyntaxError

    def _accept_token(self, kind: lexer.TokenKind) -> Token | None:
        return self._tokens.popleft() if self._tokens and self._tokens[0].kind == kind else None
