"""Converts LaTeX to plain notation, such as `3/4` or `x^2`, in any language."""

import re
from typing import Any

from pylatexenc import latex2text, latexwalker, macrospec

MAX_FORMULA_CHARACTERS = 300
_BODY = rf"{{1,{MAX_FORMULA_CHARACTERS}}}?"
# Pandoc's rule tells `$2 + 3$` from two prices. A formula padded with spaces must have a sign.
_FORMULA = re.compile(
    rf"\$\$([^$]{_BODY})\$\$|\\\((.{_BODY})\\\)|\\\[(.{_BODY})\\\]"
    rf"|(?<![\\\w])\$(?![\s.,;:!?)])((?:\\\$|[^$\n]){_BODY})(?<![\s\\(])\$(?!\d)"
    rf"|(?<![\\\w])(?<!\d )\$ (?=[^$\n]{{0,40}}[\\=^+])([^$\n]{_BODY}) \$(?! ?\d)",
    re.DOTALL,
)
_FORMULA_START = re.compile(r"\$\$|\\[(\[]|(?<![\\\w])\$(?:[A-Za-z\\(-]| [a-z]\b(?! [a-z]))")
_GROUP = r"\{(?:[^{}]|\{(?:[^{}]|\{[^{}]{0,40}+\}){0,80}+\}){0,120}+\}"
_COMMAND = re.compile(
    rf"\\(?:[dtc]?frac\d\d|(?P<name>[A-Za-z]{{2,20}}+)(?:\[\w{{1,3}}\])?(?:{_GROUP}){{0,2}})"
)
_DEGREE = re.compile(r"\^\{? ?\\circ\b\}?|\\degree\b")
_LAYOUT = re.compile(
    r"\\(?:begin|end)\{\w{1,20}\*?\}|\\(?:left|right|[bB]igg?|displaystyle)\b\.?"
    r"|\\[()\[\]!]|\$\$|&(?==)"
)
_SPACING = re.compile(r"\\[,;: \\]")
_ESCAPED_SIGN = re.compile(r"\\([$%&#_{}])|\{([,.:])\}")
_SCRIPT = re.compile(r"([\^_])\{([^{}]{1,40})\}")
_SINGLE_TERM = re.compile(r"[-−]?[\d.,]*[^\W\d]?")
_FRACTION_NAMES = ("frac", "dfrac", "tfrac", "cfrac")
_FUNCTION_NAMES = ("sin", "cos", "tan", "log", "ln", "lim", "exp", "min", "max", "gcd")
_SIGNS = {"ne": "≠", "lt": "<", "gt": ">", "cdot": "×", "implies": "⇒", "triangle": "△"}


def convert_latex(text: str) -> str:
    """Return `text` with its formulas and known commands converted. Other backslashes remain."""
    if not re.search(r"[\\${]", text):
        return text
    text = _FORMULA.sub(_unwrap_formula, text)
    text = _SPACING.sub(" ", _LAYOUT.sub("", _DEGREE.sub("°", text)))
    text = _COMMAND.sub(_convert_command, text)
    text = _SCRIPT.sub(lambda match: match[1] + _parenthesize(match[2]), text)
    return _ESCAPED_SIGN.sub(r"\1\2", text)


def has_open_formula(text: str) -> bool:
    """Return whether `text` ends inside a formula or a group. `$5` is taken for a price."""
    return bool(_FORMULA_START.search(_FORMULA.sub("", text))) or text.count("{") > text.count("}")


def _unwrap_formula(match: re.Match[str]) -> str:
    """Remove the delimiters. A hyphen becomes a minus sign, so that it is not read as a range."""
    return re.sub(r"(?<![A-Za-z]{2})-|-(?![A-Za-z]{2})", "−", match[match.lastindex or 0].strip())


def _convert_command(match: re.Match[str]) -> str:
    if match["name"] and not _TEXT_CONTEXT.get_macro_spec(match["name"]):
        return match[0]
    source = _SCRIPT.sub(lambda script: script[1] + _parenthesize(script[2]), match[0])
    try:
        text: str = _CONVERTER.latex_to_text(source, latex_context=_PARSER_CONTEXT)
    except Exception:  # The library raises several types for missing arguments and deep nesting.
        return ""
    is_mixed_number = "frac" in match[0][:6] and match.string[: match.start()][-1:].isdigit()
    return f" {text}" if is_mixed_number else text


def _parenthesize(expression: str) -> str:
    expression = expression.strip()
    return expression if _SINGLE_TERM.fullmatch(expression) else f"({expression})"


def _convert_arguments(node: Any) -> list[str]:
    return [
        _CONVERTER.nodelist_to_text(getattr(argument, "nodelist", [argument]))
        for argument in node.nodeargd.argnlist
    ]


def _convert_fraction(node: Any) -> str:
    return "/".join(map(_parenthesize, _convert_arguments(node)))


def _convert_root(node: Any) -> str:
    degree, radicand = _convert_arguments(node)
    if sign := {"": "√", "2": "√", "3": "∛", "4": "∜"}.get(degree):
        return sign + _parenthesize(radicand)
    return f"{_parenthesize(radicand)}^(1/{degree})"


def _convert_overline(node: Any) -> str:
    """Keep the line over recurring decimals, where it changes the value."""
    (text,) = _convert_arguments(node)
    return f"{text}\N{COMBINING OVERLINE}" if text.isdecimal() else text


_PARSER_CONTEXT = latexwalker.get_default_latex_context_db()
_PARSER_CONTEXT.add_context_category(
    "cuecard", macros=[macrospec.MacroSpec(name, "{{") for name in _FRACTION_NAMES], prepend=True
)
_TEXT_CONTEXT = latex2text.get_default_latex_context_db()
_TEXT_CONTEXT.add_context_category(
    "cuecard",
    macros=[
        *(latex2text.MacroTextSpec(name, _convert_fraction) for name in _FRACTION_NAMES),
        *(latex2text.MacroTextSpec(name, f" {name} ") for name in _FUNCTION_NAMES),
        *(latex2text.MacroTextSpec(name, sign) for name, sign in _SIGNS.items()),
        latex2text.MacroTextSpec("boxed", discard=False),
        latex2text.MacroTextSpec("overline", _convert_overline),
        latex2text.MacroTextSpec("sqrt", _convert_root),
        latex2text.MacroTextSpec("mathbf", discard=False),  # The default is Unicode's bold letters.
    ],
    prepend=True,
)
_CONVERTER = latex2text.LatexNodes2Text(_TEXT_CONTEXT)
