"""Migrates stored conversations from earlier formats."""

from typing import Any


def migrate_format_1(value: dict[str, Any]) -> dict[str, Any]:
    """Nest the flat fields by lifetime, and separate robot requests from tool calls."""

    def select_fields(*names: str, **old_names: str) -> dict[str, Any]:
        old_names |= {name: name for name in names}
        return {name: value[old_name] for name, old_name in old_names.items() if old_name in value}

    for fields in filter(None, (value, value["before_turn"])):
        request = fields["robot_request"] = fields.pop("errand", None)
        if fields["call"] and fields["call"]["tool"] == "cuecard.robot":
            fields["call"] = None  # The plan is requested again, which is idempotent.
        elif request and request["phase"] == "planning":
            request["phase"] = "discarded"
    return select_fields("version", "epoch") | {
        "session": select_fields(
            "device", "group", "robot", "opened_by", "agent", "scene", "camera", id="session"
        )
        | select_fields("is_preview", "opened_position", "applied_position", "library_revision"),
        "visit": select_fields("last_turn_at", "person", "awaits_visitor", id="visit")
        | select_fields("history", "replies", "last_reply")
        | select_fields(suspended_runs="set_aside", withheld_runs="withheld"),
        "run": select_fields("scenario", "inline", "shared", "progress", "resumed")
        | select_fields("greeted", "greeting_reply", "asked", checkpoint="before_turn"),
        "tools": select_fields("offered", "call", "outcomes"),
        "robot": select_fields(request="robot_request", active="under_way", status_message="news"),
    }
