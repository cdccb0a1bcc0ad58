"""The strict base model and the field types for hand-written YAML files."""

import difflib
import json
import re
from functools import cache
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    FiniteFloat,
    GetJsonSchemaHandler,
    StringConstraints,
    Tag,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import CoreSchema, PydanticCustomError

from cuecard.schema.letter_case import allow_any_case, match_literal_case

NAME_PATTERN = re.compile(r"[^\W\d]\w{0,63}")


class StrictModel(BaseModel):
    """A frozen model that rejects unknown keys and accepts literals in any letter case."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
    )

    @classmethod
    @cache
    def _get_types_by_key(cls) -> dict[str, Any]:
        return {field.alias or name: field.annotation for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _normalize_mapping(cls, data: Any) -> Any:
        """Reject unknown keys, drop keys with an empty value, and match the case of literals."""
        if not isinstance(data, dict):
            return data
        types = cls._get_types_by_key()
        for key in data:
            if key not in types and cls.model_config["extra"] == "forbid":
                matches = difflib.get_close_matches(str(key).lower(), types, 1)
                hint = f"did you mean '{matches[0]}'?" if matches else f"use {', '.join(types)}"
                message = "unknown key '{key}'; " + hint
                raise PydanticCustomError("unknown_key", message, {"key": str(key)[:70]})
        return {
            key: match_literal_case(value, types.get(key))
            for key, value in data.items()
            if value != ""
        }

    @classmethod
    def __get_pydantic_json_schema__(
        cls, core_schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        schema = handler(core_schema)
        definition = handler.resolve_ref_schema(schema)
        definition["properties"] = allow_any_case(definition["properties"])
        return schema


def coerce_to_text(value: Any) -> Any:
    """Convert a number or a boolean to text, so that `answer: 43` equals `answer: "43"`."""
    return json.dumps(value) if isinstance(value, bool | int | float) else value


def _validate_name(text: str) -> str:
    if not NAME_PATTERN.fullmatch(text):
        raise ValueError(f"{text[:70]!r} is not a name: use letters, digits and '_'")
    return text


def _get_shape_tag(value: Any) -> str:
    if isinstance(value, dict | BaseModel):
        return "<map>"
    return "<list>" if isinstance(value, list) else "<one>"


def build_shape_discriminator(expected_description: str) -> Discriminator:
    """Select a union member by its shape tag, so that errors describe only the intended one."""
    return Discriminator(
        _get_shape_tag,
        custom_error_type="shape",
        custom_error_message=f"this should be {expected_description}",
    )


SCALAR_TAG, LIST_TAG, MAPPING_TAG = Tag("<one>"), Tag("<list>"), Tag("<map>")
COERCE_TO_TEXT = BeforeValidator(coerce_to_text, json_schema_input_type=str | float | bool)

Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000), COERCE_TO_TEXT
]
Phrase = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), COERCE_TO_TEXT
]
Name = Annotated[
    str, AfterValidator(_validate_name), WithJsonSchema({"type": "string", "title": "name"})
]
Texts = Annotated[
    Annotated[Text, SCALAR_TAG] | Annotated[list[Text], Field(max_length=200), LIST_TAG],
    build_shape_discriminator("text, or a list of texts"),
]
Phrases = Annotated[
    list[Phrase],
    Field(max_length=500),
    BeforeValidator(
        lambda value: value if isinstance(value, list | dict) else [value],
        json_schema_input_type=str | list[str | float | bool],
    ),
]
Scalar = Annotated[str, StringConstraints(max_length=1000)] | bool | int | FiniteFloat
Value = Annotated[
    Annotated[Scalar, SCALAR_TAG] | Annotated[list[Scalar], Field(max_length=200), LIST_TAG],
    build_shape_discriminator("text, a number, or a list of them"),
]


def ensure_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []
