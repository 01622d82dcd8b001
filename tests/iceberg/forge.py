"""A small writer of Iceberg tables, from the specification, for what PyIceberg does not write: deletes and version 3."""

import json
import struct
import uuid
import zlib
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyroaring import BitMap

PATH_ID, POSITION_ID = 2147483546, 2147483545


def column(field_id: int, name: str, kind, **more) -> dict:
    return {"id": field_id, "name": name, "required": False, "type": kind, **more}


def stored(field_id: int, name: str, kind: pa.DataType) -> pa.Field:
    return pa.field(name, kind, metadata={"PARQUET:field_id": str(field_id)})


def record(name: str, **fields) -> dict:
    optional = [{"name": key, "type": ["null", kind], "default": None} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": optional}


def entry_schema(levels: list[dict]) -> dict:
    file = record(
        "file",
        content="int",
        file_path="string",
        file_format="string",
        partition=record("partition", **{level["name"]: "string" for level in levels}),
        record_count="long",
        file_size_in_bytes="long",
        equality_ids={"type": "array", "items": "int"},
        referenced_data_file="string",
        content_offset="long",
        content_size_in_bytes="long",
    )
    return record("entry", status="int", sequence_number="long", data_file=file)


class Table:
    """Spec 0 has no partitions. Spec 1 is by the string column `part`, if there is one."""

    def __init__(self, folder: Path, columns: list[dict], version: int = 2):
        self.folder = folder
        self.relation = f"iceberg.`{folder}`"
        self.manifests: list[dict] = []
        by_part = [
            {"source-id": c["id"], "name": "part", "transform": "identity"} for c in columns if c["name"] == "part"
        ]
        self.metadata = {
            "format-version": version,
            "location": str(folder),
            "schemas": [],
            "partition-specs": [{"spec-id": 0, "fields": []}, {"spec-id": 1, "fields": by_part}],
            "snapshots": [],
        }
        self.evolve(columns)
        for name in ("data", "metadata"):
            (folder / name).mkdir(parents=True)

    def evolve(self, columns: list[dict]) -> None:
        number = len(self.metadata["schemas"])
        self.metadata["schemas"].append({"type": "struct", "schema-id": number, "fields": columns})
        self.metadata["current-schema-id"] = number

    def file(self, rows: list[tuple], fields: list[pa.Field], part: str | None = None, **more) -> dict:
        path = self.folder / f"data/{uuid.uuid4()}.parquet"
        columns = [pa.array([row[at] for row in rows], field.type) for at, field in enumerate(fields)]
        pq.write_table(pa.table(columns, schema=pa.schema(fields)), path, row_group_size=7)
        return self.listed(path, len(rows), part) | {"content": 0, "file_format": "PARQUET", **more}

    def listed(self, path: Path, rows: int, part: str | None) -> dict:
        partition = {} if part is None else {"part": part}
        size = path.stat().st_size
        return {"file_path": str(path), "partition": partition, "record_count": rows, "file_size_in_bytes": size}

    def positions(self, rows: list[tuple[str, int]], part: str | None = None) -> dict:
        fields = [stored(PATH_ID, "file_path", pa.string()), stored(POSITION_ID, "pos", pa.int64())]
        return self.file(sorted(rows), fields, part, content=1)

    def vector(self, data: dict, positions: list[int]) -> dict:
        contents = b"\xd1\xd3\x39\x64" + struct.pack("<QI", 1, 0) + BitMap(positions).serialize()
        blob = struct.pack(">I", len(contents)) + contents + struct.pack(">I", zlib.crc32(contents))
        path = self.folder / f"data/{uuid.uuid4()}.puffin"
        path.write_bytes(b"PFA1" + blob + b"PFA1")
        place = {"referenced_data_file": data["file_path"], "content_offset": 4, "content_size_in_bytes": len(blob)}
        return self.listed(path, len(positions), None) | {"content": 1, "file_format": "PUFFIN", **place}

    def write_avro(self, schema: dict, records: list[dict]) -> str:
        path = self.folder / f"metadata/{uuid.uuid4()}.avro"
        with path.open("wb") as file:
            fastavro.writer(file, schema, records, codec="deflate")
        return str(path)

    def commit(self, *files: dict, sequence_number: int | None = None) -> int:
        """Adds `files`, and gives the snapshot's id. With a `sequence_number` they count as that old."""
        number = len(self.metadata["snapshots"]) + 1
        for file in files:
            spec = len(file["partition"])
            entry = {"status": 1, "sequence_number": sequence_number, "data_file": file}
            path = self.write_avro(entry_schema(self.metadata["partition-specs"][spec]["fields"]), [entry])
            self.manifests.append({"manifest_path": path, "partition_spec_id": spec, "sequence_number": number})
        schema = record("manifest", manifest_path="string", partition_spec_id="int", sequence_number="long")
        snapshot = {"snapshot-id": number, "manifest-list": self.write_avro(schema, self.manifests)}
        self.metadata["snapshots"].append(snapshot | {"schema-id": self.metadata["current-schema-id"]})
        self.metadata["current-snapshot-id"] = number
        (self.folder / f"metadata/v{number}.metadata.json").write_text(json.dumps(self.metadata))
        return number
