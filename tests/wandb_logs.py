"""Reading back the transaction logs that the W&B SDK writes in offline mode."""

import json
import struct

from wandb.proto.wandb_internal_pb2 import Record

BLOCK_SIZE = 32768
HEADER_SIZE = 7  # of the file, and of each chunk
FINAL_CHUNK_TYPES = (1, 4)  # a complete record, or the last chunk of one


def read_records(path):
    """Yield the records of a log of chunks (checksum, length, type, payload) that never cross a block."""
    data = path.read_bytes()
    offset = HEADER_SIZE
    payload = b""
    while offset + HEADER_SIZE <= len(data):
        remaining_size = BLOCK_SIZE - offset % BLOCK_SIZE
        if remaining_size < HEADER_SIZE:
            offset += remaining_size
            continue
        _, length, chunk_type = struct.unpack_from("<IHB", data, offset)
        offset += HEADER_SIZE
        payload += data[offset : offset + length]
        offset += length
        if chunk_type in FINAL_CHUNK_TYPES:
            yield Record.FromString(payload)
            payload = b""


def decode_items(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


class OfflineLog:
    def __init__(self, path):
        self.records = {}  # by type
        for record in read_records(path):
            record_type = record.WhichOneof("record_type")
            self.records.setdefault(record_type, []).append(getattr(record, record_type))
        self.run = self.records["run"][0]
        self.config = decode_items(self.run.config.update) | self._merge_updates("config")
        self.history = [decode_items(row.item) for row in self.records.get("history", [])]
        self.summary = self._merge_updates("summary")
        self.step_metrics = {
            metric.glob_name: metric.step_metric for metric in self.records.get("metric", [])
        }
        self.exit_code = self.records["exit"][0].exit_code

    def _merge_updates(self, record_type):
        return decode_items(item for record in self.records.get(record_type, []) for item in record.update)

    def get_series(self, key):
        return [row[key] for row in self.history if key in row]


def read_offline_logs(directory):
    return [OfflineLog(path) for path in sorted(directory.glob("wandb/offline-run-*/*.wandb"))]
