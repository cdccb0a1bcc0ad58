"""Converts marked-up text to the plain written form that guards check and captions show."""

import html
import re

from cuecard_gateway.text.latex import convert_latex

_REASONING_TAG = "think|thinking|reasoning"
REASONING_BLOCK = re.compile(
    rf"<(?P<tag>{_REASONING_TAG})>(?P<body>.*?)(?:(?P<end></(?P=tag)>)|\Z)", re.DOTALL
)
# Only known elements are tags, and an attribute needs a value, so "a<b and c>d" is kept.
_ATTRIBUTES = r"""(?:\s[\w:-]{1,30}=(?:"[^"<>]{0,300}"|'[^'<>]{0,300}'|[^\s<>]{1,300})){0,9} ?/?>"""
_BLOCK_TAG = re.compile(
    r"</?(?:p|br|hr|div|h[1-6]|[uod]l|li|d[td]|table|t[rdh]|thead|tbody|blockquote|pre|img|section"
    rf"|html|body|speak|break|answer|response|{_REASONING_TAG}){_ATTRIBUTES}"
    r"|<\|\w{1,30}\|>|<!--[^<>]{0,300}-->",
    re.IGNORECASE,
)
_INLINE_TAG = re.compile(
    r"</?(?:[abiuqs]|em|strong|span|code|kbd|mark|small|big|su[bp]|del|ins|abbr|cite|font|center"
    rf"|emphasis|prosody){_ATTRIBUTES}",
    re.IGNORECASE,
)
_UNPUNCTUATED_BREAK = re.compile(r"(?<=\w)(?:</(?:li|t[dh]|h[1-6]|p)>|<br ?/?>)(?=\s?<?\w)")
_SUPERSCRIPT = re.compile(r"<sup>([-−]?\d{1,9}|[a-z])</sup>")
# `html.unescape` alone also decodes names with no semicolon, as in "?a=1&copy=2".
_ENTITY = re.compile(r"&#?\w{1,32};")
_MARKDOWN = re.compile(
    r"(?P<literal>(?<!\S)_++(?![^\s.,?!])|(?:(?<=[Pp]ress )|(?<=[Dd]ial ))\*(?![*A-Za-z]))"
    r"|(?:(?<=\n)[ \t]*+|\A)(?:#++|[-*•>])[ \t]+"  # heading, bullet or quotation
    r"|(?<![^\n])[-=|: ]{3,}+(?![^\n])"  # horizontal rule
    r"|```[a-z]*+(?=\n)|!(?=\[)|\]\([^)\s]{0,500}+\)|[\[\]`*]|~~"  # links, code and emphasis
    r"|(?<!\w)_+|(?<!_)_++(?!\w)"
    r"|[\U0001f000-\U0001faff\u2600-\u27bf\u2b00-\u2bff\ufe0f\u200d\u20e3]"  # emoji
)
_POWER = re.compile(r"(?<=[\d)])\*\*(?=\d)|(?<=\d) \*\* (?=\d)")
_PRODUCT = re.compile(
    r"(?<=[\d)])\s?\*\s?(?=[\d(])|(?<=[\w)%])(?<![Pp]ress)(?<![Dd]ial) \* (?=[-−\w($£€])"
    r"|(?:(?<=\d)|(?<=\b[a-z]))\*(?=[a-z]\b|\d)"
)


def normalize_caption(clause: str) -> str:
    """Strip Markdown, HTML, LaTeX and emoji from `clause`, and collapse its whitespace."""
    text = clause
    if "<" in text:
        text = _SUPERSCRIPT.sub(r"^\1", REASONING_BLOCK.sub("", text))
        text = _INLINE_TAG.sub("", _BLOCK_TAG.sub(" ", _UNPUNCTUATED_BREAK.sub(", ", text)))
    text = convert_latex(_ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
    text = _MARKDOWN.sub(r"\g<literal>", _PRODUCT.sub(" × ", _POWER.sub("^", text)))
    return re.sub(r"\s+", " ", text).rstrip()
