"""Loads a restricted subset of YAML into a model, and reports errors with line numbers."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources.abc import Traversable
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import (
    YAML,
    AliasEvent,
    CollectionEndEvent,
    DocumentStartEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceStartEvent,
)
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from cuecard.errors import InvalidArgumentError, format_error_details, get_error_path

MAX_YAML_FILE_BYTES = 64 * 1024
MAX_NESTING_DEPTH = 20
_HASH_BEFORE_DIGIT = re.compile(r" #\d")  # "Go to gate #3" is more likely text than a comment.
_PLAIN_VALUE = re.compile(r"true|false|-?\d{1,15}(\.\d{1,15})?")
_QUOTE_TEMPLATE_HINT = "put text that starts with {{ in quotes"

type DocumentPath = tuple[str | int, ...]


class DocumentError(InvalidArgumentError):
    """The value at `path` in a document is invalid."""

    def __init__(self, path: DocumentPath, cause: str) -> None:
        super().__init__(format_error_details([{"loc": path, "msg": cause}]))
        self.path = path


def load_yaml_file[Model: BaseModel](
    file: Traversable, model: type[Model], check: Callable[[Model], None] = lambda _: None
) -> Model:
    try:
        with file.open("rb") as stream:
            return parse_yaml(stream.read(MAX_YAML_FILE_BYTES + 1), model, check)
    except OSError as error:
        raise InvalidArgumentError(f"{file}: {error.strerror}") from None
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{file}: {error}") from None


def parse_yaml[Model: BaseModel](
    data: bytes, model: type[Model], check: Callable[[Model], None]
) -> Model:
    if len(data) > MAX_YAML_FILE_BYTES:
        raise InvalidArgumentError(f"larger than the limit of {MAX_YAML_FILE_BYTES // 1024} KiB")
    with _translate_yaml_errors():
        builder = _DocumentBuilder(YAML(typ="base", pure=True).parse(data))
        document = builder.build_document()
    if not isinstance(document, dict):
        required_keys = [
            f"'{name}: …'" for name, field in model.model_fields.items() if field.is_required()
        ]
        raise InvalidArgumentError(
            f"it needs the lines {' and '.join(required_keys) or 'of a YAML mapping'}"
        )
    try:
        parsed = model.model_validate(document)
        check(parsed)
    except ValidationError as error:
        first_error = error.errors()[0]
        path = (*get_error_path(first_error), first_error.get("ctx", {}).get("key", ""))
        raise InvalidArgumentError(
            f"line {builder.find_line(path)}: {format_error_details([first_error])}"
        ) from None
    except DocumentError as error:
        raise InvalidArgumentError(f"line {builder.find_line(error.path)}: {error}") from None
    return parsed


class _DocumentBuilder:
    """Builds plain data from parser events. It rejects tags and aliases, to bound the size."""

    def __init__(self, events: Iterable[Any]) -> None:
        self._events = iter(events)
        self._line_numbers: dict[DocumentPath, int] = {}

    def find_line(self, path: DocumentPath) -> int:
        return self._line_numbers.get(path) or (self.find_line(path[:-1]) if path else 1)

    def build_document(self) -> Any:
        documents: list[Any] = []
        for event in self._events:
            if isinstance(event, DocumentStartEvent):
                if value := self._build_value(next(self._events), ()):
                    documents.append(value)
                if len(documents) > 1:
                    raise _build_error(event, "a file holds one document; take out this '---'")
        return documents[0] if documents else None

    def _build_value(self, event: Any, path: DocumentPath) -> Any:
        self._line_numbers.setdefault(path, event.start_mark.line + 1)
        if len(path) > MAX_NESTING_DEPTH:
            raise _build_error(event, "nested too deeply")
        if isinstance(event, AliasEvent) or event.anchor:
            raise _build_error(
                event, "aliases are not read; put text that starts with * or & in quotes"
            )
        if event.tag:
            raise _build_error(event, "put text that starts with ! in quotes")
        if isinstance(event, SequenceStartEvent):
            return [
                self._build_value(item, (*path, index))
                for index, item in enumerate(self._iter_children())
            ]
        if isinstance(event, MappingStartEvent):
            return self._build_mapping(path)
        return _parse_scalar(event)

    def _build_mapping(self, path: DocumentPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self._iter_children():
            if not isinstance(key, ScalarEvent):
                raise _build_error(key, _QUOTE_TEMPLATE_HINT)
            if key.value in mapping:
                first_line = self._line_numbers[*path, key.value]
                raise _build_error(
                    key, f"found duplicate key '{key.value[:70]}', first on line {first_line}"
                )
            self._line_numbers[*path, key.value] = key.start_mark.line + 1
            mapping[key.value] = self._build_value(next(self._events), (*path, key.value))
        return mapping

    def _iter_children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), CollectionEndEvent):
            yield event


def _parse_scalar(event: ScalarEvent) -> Any:
    """Return a number or boolean only if it round-trips: `no`, `007` and `1.50` stay text."""
    if event.style:  # JSON escapes an emoji as a surrogate pair.
        return event.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if _HASH_BEFORE_DIGIT.match(event.end_mark.buffer, event.end_mark.pointer):
        raise _build_error(
            event, "text after ' #' would be lost; quote it, or put a space after the #"
        )
    if _PLAIN_VALUE.fullmatch(event.value):
        with suppress(ValueError):
            if json.dumps(value := json.loads(event.value)) == event.value:
                return value
    return event.value


def _build_error(event: Any, cause: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"line {event.start_mark.line + 1}: {cause}")


@contextmanager
def _translate_yaml_errors() -> Iterator[None]:
    try:
        yield
    except MarkedYAMLError as error:
        problem, mark = str(error.problem), error.problem_mark
        if ":\N{NO-BREAK SPACE}" in mark.buffer:
            problem += "; a colon is followed by a no-break space, so type that space again"
        elif "mapping values" in problem:
            problem += "; put text that holds ': ' in quotes"
        elif "\\t" in problem:
            problem += "; indent with spaces, not tabs"
        elif "flow" in str(error.context):
            problem += "; inside [ ] or { }, put text that holds ? , : or {{ in quotes"
        elif "block" in str(error.context):
            problem += "; check the indentation, and that quotes go round the whole text"
        raise InvalidArgumentError(f"line {mark.line + 1}: {problem}") from None
    except YAMLError as error:
        cause = str(error).splitlines()[0]
        raise InvalidArgumentError(f"not readable as UTF-8 text ({cause})") from None
