"""Flattens JSON values and JSON Schemas to `path: fact` lines, which compare as sets."""

import json


def flatten_value(value, path=""):
    """Yield a line for each scalar, and for the length of each list, in `value`."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from flatten_value(child, f"{path}.{name}")
    elif isinstance(value, list):
        yield f"{path}: length {len(value)}"
        for index, child in enumerate(value):
            yield from flatten_value(child, f"{path}[{index}]")
    else:
        # A float field's default of 0 may come back as 0.0.
        is_integral = isinstance(value, float) and value.is_integer()
        yield f"{path}: {json.dumps(int(value) if is_integral else value)}"


def flatten_shape(value, path):
    """Yield the field names and types of `value`. A null shows only that its field exists."""
    yield f"{path}: present"
    match value:
        case dict():
            for name, child in value.items():
                yield from flatten_shape(child, f"{path}.{name}")
        case list():
            yield f"{path}: array"
            for child in value:
                if isinstance(child, dict):
                    yield from flatten_shape(child, f"{path}[]")
        case bool():
            yield f"{path}: boolean"
        case int() | float():
            yield f"{path}: number"
        case str():
            yield f"{path}: string"


def flatten_schema(schema, path, *, is_input, document=None, ancestors=()):
    """Yield the fields, types, enumerations and defaults of `schema`, but no class name or text.

    An input has a line for each type, so it may accept more. An output has one line for all of
    its types, so it may not become nullable.
    """
    document = document or schema
    variants = list(_resolve_variants(schema, document, ancestors))
    types = sorted({variant.get("type", "any") for variant, _ in variants})
    yield from (f"{path}: {name}" for name in (types if is_input else [" or ".join(types)]))
    if is_input and "default" in schema and not isinstance(schema["default"], dict):
        yield f"{path}: default {json.dumps(schema['default'])}"
    for variant, references in variants:
        for value in variant.get("enum", [variant["const"]] if "const" in variant else []):
            yield f"{path}: value {json.dumps(value)}"
        if is_input:
            yield from (f"{path}: requires {name}" for name in variant.get("required", ()))
        for suffix, child in _list_children(variant):
            yield from flatten_schema(
                child, path + suffix, is_input=is_input, document=document, ancestors=references
            )


def _resolve_variants(schema, document, ancestors):
    if reference := schema.get("$ref"):
        if reference not in ancestors:
            target = document
            for name in reference.split("/")[1:]:
                target = target[name]
            yield from _resolve_variants(target, document, (*ancestors, reference))
    elif variants := schema.get("anyOf") or schema.get("oneOf"):
        shared = {"type": schema["type"]} if "type" in schema else {}
        for variant in variants:
            yield from _resolve_variants(shared | variant, document, ancestors)
    else:
        yield schema, ancestors


def _list_children(schema):
    children = [
        *((f".{name}", child) for name, child in schema.get("properties", {}).items()),
        *((f"[{index}]", child) for index, child in enumerate(schema.get("prefixItems", ()))),
        *((".*", child) for child in schema.get("patternProperties", {}).values()),
        (".*", schema.get("additionalProperties")),
        (".<key>", schema.get("propertyNames")),
        ("[]", schema.get("items")),
    ]
    return [(suffix, child) for suffix, child in children if isinstance(child, dict)]


def find_incompatibilities(released_lines, current_lines):
    """Return the released lines that are gone, and the new requirements on released inputs."""
    released, current = set(released_lines), set(current_lines)
    released_paths = {line.partition(": ")[0] for line in released}
    removed = {line for line in released - current if ": requires " not in line}
    return sorted(f"removed or changed: {line}" for line in removed) + sorted(
        f"newly required: {line}"
        for line in current - released
        if ": requires " in line and line.partition(": ")[0] in released_paths
    )
