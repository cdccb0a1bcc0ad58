"""Writes to each of the Compose stack's secret volumes only the secrets that its readers need.

The passwords are generated on the first run and reused. All other files are derived from them.
"""

import json
import os
import secrets
import sys
from pathlib import Path

PASSWORD_NAMES = ("token", "nats", "publisher", "redis", "grafana")


def write_file_durably(path: Path, text: str) -> None:
    temporary_path = path.with_suffix(".new")
    with temporary_path.open("w") as file:
        file.write(text)
        file.flush()
        os.fchmod(file.fileno(), 0o644)  # Images run as different users; mounts restrict access.
        os.fsync(file.fileno())
    temporary_path.replace(path)
    directory_fd = os.open(path.parent, os.O_RDONLY)
    os.fsync(directory_fd)
    os.close(directory_fd)


def main(root: Path) -> None:
    passwords_path = root / "web" / "passwords.json"
    if not passwords_path.exists():
        write_file_durably(
            passwords_path, json.dumps({name: secrets.token_hex(24) for name in PASSWORD_NAMES})
        )
    token, nats, publisher, redis, grafana = map(
        json.loads(passwords_path.read_text()).get, PASSWORD_NAMES
    )
    server_urls = {
        "cuecard_nats_url": f"nats://cuecard:{nats}@nats:4222",
        "cuecard_redis_url": f"redis://:{redis}@redis:6379",
    }
    volumes = {
        "web": server_urls | {"cuecard_token": token, "publisher_password": publisher},
        "services": server_urls,
        # NATS parses a variable's value, so the inner quotes keep it a string.
        "nats": {
            "env": f"export SERVICE_PASSWORD='\"{nats}\"' PUBLISHER_PASSWORD='\"{publisher}\"'"
        },
        "redis": {"redis.conf": f"requirepass {redis}\n", "password": redis},
        "grafana": {"password": grafana},
    }
    for volume, files in volumes.items():
        for name, text in files.items():
            write_file_durably(root / volume / name, text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
