"""Restores the data in `format_1`, which commit 9f25e4b wrote. Never regenerate it.

`records` has one record of each kind, built from that commit's classes with a non-default value
in every field. `deployment` is what its services stored during a scripted run, plus a synthetic
face enrolment; `responses.json` has their REST responses on that data, and the credentials that
they issued, which are valid nowhere else. Both were written through that commit's SqliteStore and
RedisStore and then dumped. So that the data never expires, it has no TTLs and the credentials
last until 2100.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from redis import Redis

DATA_DIRECTORY = Path(__file__).parent / "format_1"


def read_json(filename):
    return json.loads((DATA_DIRECTORY / filename).read_text())


def restore_sqlite(dataset, data_directory):
    data_directory.mkdir(exist_ok=True)
    path = data_directory / "cuecard.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript((DATA_DIRECTORY / f"{dataset}.sql").read_text())
    return path


def restore_redis(dataset, redis_url):
    with Redis.from_url(redis_url) as client:
        for key, fields in read_json(f"{dataset}.redis.json").items():
            client.hset(key, mapping=fields)
