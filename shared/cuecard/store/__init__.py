"""A key-value store with compare-and-set and typed records, over Redis or SQLite."""

from cuecard.store.protocol import ABSENT, Entry, Store
from cuecard.store.records import Record, load_record, load_records, save_record

__all__ = ["ABSENT", "Entry", "Record", "Store", "load_record", "load_records", "save_record"]
