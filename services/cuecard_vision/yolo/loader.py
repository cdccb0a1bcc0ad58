"""Imports ultralytics with its network access disabled. Import it only through this module."""

import os
import tempfile
from functools import cache
from typing import Any

from cuecard.errors import ModelError

# A temporary directory leaves the user's own ultralytics settings file unchanged.
_get_config_directory = cache(tempfile.TemporaryDirectory)


@cache
def import_ultralytics() -> Any:
    # ultralytics reads these at import time, which is also when it probes the network.
    os.environ.update(
        YOLO_OFFLINE="true",
        YOLO_AUTOINSTALL="false",
        YOLO_VERBOSE="false",
        YOLO_CONFIG_DIR=_get_config_directory().name,
    )
    try:
        import ultralytics
    except ImportError as error:
        raise ModelError(f"YOLO needs Cuecard's `yolo` extra ({error})") from None
    enabled_settings = [name for name, value in ultralytics.settings.items() if value is True]
    # Disable analytics and every experiment tracker.
    ultralytics.settings.update(dict.fromkeys(enabled_settings, False))
    return ultralytics
