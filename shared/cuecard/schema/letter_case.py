"""Accepts enumerated values and names in any letter case."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Union, get_args, get_origin


def match_case(value: Any, names: Iterable[Any]) -> Any:
    """Return the one name that equals `value` apart from case, or else `value` unchanged.

    Names that differ only by case stay distinct, and must be spelled exactly.
    """
    if not isinstance(value, str):
        return value
    matches = {name for name in names if str(name).casefold() == value.strip().casefold()}
    return matches.pop() if len(matches) == 1 else value


def match_case_at(document: Any, path: str, names: Iterable[Any]) -> Any:
    """Return a copy of `document` with `match_case` applied at `path`, such as `objects.*.at`.

    `*` stands for every item. Any other shape is left as it is, for validation to report.
    """
    if not path:
        return match_case(document, names)
    step, _, rest = path.partition(".")
    if isinstance(document, dict):
        return {
            key: match_case_at(value, rest, names) if step in (key, "*") else value
            for key, value in document.items()
        }
    if isinstance(document, list) and step == "*":
        return [match_case_at(item, rest, names) for item in document]
    return document


def match_literal_case(value: Any, annotation: Any) -> Any:
    """Return `value` with each string spelled as the `Literal` for it in `annotation` is."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return match_case(value, arguments)
    if origin is Annotated:
        return match_literal_case(value, arguments[0])
    if origin is Union:
        for member in arguments:
            value = match_literal_case(value, member)
    elif origin is list and isinstance(value, list):
        return [match_literal_case(item, arguments[0]) for item in value]
    elif origin is dict and isinstance(value, dict):
        keys = [match_literal_case(key, arguments[0]) for key in value]
        items = [match_literal_case(item, arguments[1]) for item in value.values()]
        # Merging two spellings of one key would drop a value silently.
        return dict(zip(keys if len(set(keys)) == len(keys) else value, items, strict=True))
    return value


def allow_any_case(schema: Any) -> Any:
    """Return a JSON Schema whose enumerations also match in any case, and still autocomplete."""
    if isinstance(schema, list):
        return [allow_any_case(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    values = schema.get("enum")
    if not (isinstance(values, list) and all(isinstance(value, str) for value in values)):
        return {key: allow_any_case(value) for key, value in schema.items()}
    # JSON Schema patterns have no case-insensitive flag.
    pattern = re.sub("[a-z]", lambda m: f"[{m[0]}{m[0].upper()}]", "|".join(values).lower())
    other_keywords = {key: value for key, value in schema.items() if key != "enum"}
    return other_keywords | {"anyOf": [{"enum": values}, {"pattern": f"^({pattern})$"}]}
