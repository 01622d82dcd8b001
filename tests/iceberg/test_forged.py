"""Deletes, version 3 and bad metadata, on tables that forge.py writes."""

import datetime
import json
import random
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest
from forge import Table, column, stored

COLUMNS = [column(1, "id", "int"), column(2, "tag", "string"), column(3, "part", "string")]
ID, TAG, PART = stored(1, "id", pa.int32()), stored(2, "tag", pa.string()), stored(3, "part", pa.string())


@pytest.mark.parametrize("seed", range(8))
def test_random_deletes_against_a_list_of_rows(tenon, tmp_path, seed):
    """The reference applies each commit as it comes: equality deletes, then new rows, then position deletes."""
    rng = random.Random(seed)
    table = Table(tmp_path / "t", COLUMNS)
    live = {}
    expected = Counter()

    def any_row(part):
        return rng.choice([None, *range(8)]), rng.choice([None, "a", "b"]), part

    for _ in range(8):
        files = []
        for _ in range(rng.randrange(3)):
            scope = rng.choice([None, "x", "y"])
            places = rng.choice([[0], [0, 1], [1, 0]])
            keys = [tuple(row[at] for at in places) for row in map(any_row, "xx")]
            fields = [[ID, TAG][at] for at in places]
            files.append(table.file(keys, fields, scope, content=2, equality_ids=[at + 1 for at in places]))
            for name, (row, own_scope) in list(live.items()):
                if scope in (None, own_scope) and tuple(row[at] for at in places) in keys:
                    del live[name]
        for part in rng.sample(["x", "y"], rng.randrange(1, 3)):
            scope = rng.choice([part, part, None])
            rows = [any_row(part) for _ in range(20)]
            files.append(table.file(rows, [ID, TAG, PART], scope))
            live |= {(files[-1]["file_path"], at): (row, scope) for at, row in enumerate(rows)}
        scope = rng.choice([None, "x", "y"])
        doomed = [name for name, (_, own) in live.items() if own == scope and rng.random() < 0.2]
        files.append(table.positions(doomed, scope))
        live = {name: value for name, value in live.items() if name not in doomed}
        snapshot = table.commit(*files)
        expected.update((snapshot, *row) for row, _ in live.values())

    selects = [f"SELECT {n} AS n, * FROM {table.relation} VERSION AS OF {n}" for n in range(1, 9)]
    assert Counter(tenon.rows(" UNION ALL ".join(selects))) == expected
    wanted = sum(row[0] == 3 for row, _ in live.values())
    counts = f"SELECT count(*) FROM {table.relation}; SELECT count(*) FROM {table.relation} WHERE id = 3"
    assert tenon.rows(counts) == [(len(live),), (wanted,)]


def test_a_compacted_file_keeps_its_sequence_number(tenon, tmp_path):
    table = Table(tmp_path / "t", COLUMNS[:1])
    table.commit()
    table.commit(table.file([(1,)], [ID], content=2, equality_ids=[1]))
    table.commit(table.file([(1,), (2,)], [ID]), sequence_number=1)
    assert tenon.rows(f"FROM {table.relation}") == [(2,)]


def test_keys_that_were_dropped_promoted_or_are_nested(tenon, tmp_path):
    point = column(4, "p", {"type": "struct", "fields": [column(5, "x", "int"), column(6, "y", "int")]})
    members = [stored(5, "x", pa.int32()), stored(6, "y", pa.int32())]
    table = Table(tmp_path / "t", [*COLUMNS[:2], point])
    rows = [(1, "a", (1, 1)), (2, "b", (2, 2)), (3, "c", (3, 3)), (4, "d", None), (5, "e", (5, 5))]
    table.commit(table.file(rows, [ID, TAG, stored(4, "p", pa.struct(members))]))
    table.commit(table.file([("a",)], [TAG], content=2, equality_ids=[2]))
    only_y = stored(4, "p", pa.struct(members[1:]))
    table.commit(table.file([((3,),), ((None,),)], [only_y], content=2, equality_ids=[6]))
    table.evolve([column(1, "id", "long")])
    table.commit(table.file([(2,)], [stored(1, "id", pa.int64())], content=2, equality_ids=[1]))
    assert tenon.rows(f"FROM {table.relation}") == [(5,)]


def test_a_vector_takes_the_place_of_position_files(tenon, tmp_path):
    table = Table(tmp_path / "t", COLUMNS[:1], version=3)
    data = table.file([(n,) for n in range(10)], [ID])
    table.commit(data, table.positions([(data["file_path"], 0)]))
    vector = table.vector(data, [1, 8])
    table.commit(vector)
    assert tenon.rows(f"FROM {table.relation}") == [(n,) for n in range(10) if n not in (1, 8)]
    path = Path(vector["file_path"])
    path.write_bytes(path.read_bytes().replace(b"\x08\x00", b"\x07\x00"))
    assert "deletion vector" in tenon.error(f"FROM {table.relation}")


def test_defaults_and_promotions_of_version_3(tenon, tmp_path):
    def point(*more):
        return column(3, "p", {"type": "struct", "fields": [column(4, "x", "int"), *more]})

    def default(field_id, name, kind, value):
        return column(field_id, name, kind, **{"initial-default": value})

    table = Table(tmp_path / "t", [column(1, "id", "int"), column(2, "day", "date"), point()], version=3)
    fields = [ID, stored(2, "day", pa.date32()), stored(3, "p", pa.struct([stored(4, "x", pa.int32())]))]
    table.commit(table.file([(1, datetime.date(2024, 2, 29), (7,)), (2, None, None)], fields))
    numbers = {"type": "list", "element-id": 20, "element": "int", "element-required": False}
    pairs = {"type": "map", "key-id": 21, "key": "string", "value-id": 22, "value": "int", "value-required": False}
    added = {
        "boolean": (True, "true"),
        "long": (2**40, "1099511627776"),
        "float": (1.5, "1.5"),
        "decimal(9, 2)": ("14.20", "14.20"),
        "date": ("2017-11-16", "2017-11-16"),
        "time": ("22:31:08.123456", "22:31:08.123456"),
        "timestamptz": ("2017-11-16T22:31:08.123456+01:00", "2017-11-16 21:31:08.123456"),
        "uuid": ("f79c3e09-677c-4bbd-a479-3f349cb785e7",) * 2,
        "binary": ("6869", "hi"),
        "unknown": (None, None),
    }
    columns = [default(30 + n, f"c{n}", kind, value) for n, (kind, (value, _)) in enumerate(added.items())]
    columns += [default(10, "l", numbers, [1, 2]), default(11, "m", pairs, {"keys": ["a"], "values": [1]})]
    table.evolve([column(1, "id", "int"), column(2, "day", "timestamp"), point(default(5, "y", "int", 9)), *columns])
    table.commit(table.file([(3, None)], [ID, stored(31, "c1", pa.int64())]))

    texts = ", ".join(f"string({c['name']}) AS {c['name']}" for c in columns)
    assert tenon.rows(f"SELECT {texts} FROM {table.relation} WHERE id = 1") == [
        (*(text for _, text in added.values()), "[1, 2]", "{a -> 1}")
    ]
    assert tenon.rows(f"SELECT string(day), p.y, c1 FROM {table.relation} ORDER BY id") == [
        ("2024-02-29 00:00:00", 9, 2**40),
        (None, None, 2**40),
        (None, None, None),
    ]
    assert tenon.rows(f"SELECT count(*) FROM {table.relation} WHERE c1 = {2**40}") == [(2,)]


def test_a_partition_gives_the_column_that_a_file_lacks(tenon, tmp_path):
    table = Table(tmp_path / "t", COLUMNS)
    table.commit(table.file([("a", 1)], [pa.field("tag", pa.string()), pa.field("id", pa.int32())], "x"))
    assert tenon.rows(f"FROM {table.relation}") == [(1, "a", "x")]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"file_format": "ORC"}, "ORC"),
        ({"file_format": "avro"}, "AVRO"),
        ({"content": 2, "equality_ids": [9]}, "field 9"),
        ({"content": 2, "equality_ids": [2]}, "`tag`"),
        ({"content": 1}, "`file_path`"),
        ({"record_count": -1}, "record_count"),
        ({"file_path": "/nowhere/lost.parquet"}, "lost.parquet"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(tenon, tmp_path, change, named):
    table = Table(tmp_path / "t", COLUMNS)
    table.commit(table.file([(1,)], [ID]))
    table.commit(table.file([(2,)], [ID]) | change)
    assert named in tenon.error(f"FROM {table.relation}")


def test_what_is_not_implemented_is_named(tenon, tmp_path):
    for number, (kind, version, named) in enumerate(
        [("int", 4, "format version 4"), ("geometry", 3, "geometry"), ("timestamp_ns", 3, "timestamp_ns")]
    ):
        table = Table(tmp_path / str(number), [column(1, "id", kind)], version)
        table.commit()
        assert named in tenon.error(f"FROM {table.relation}")


def test_an_encrypted_table_is_refused(tenon, tmp_path):
    table = Table(tmp_path / "t", COLUMNS)
    table.metadata["properties"] = {"encryption.key-id": "k"}
    table.commit()
    assert "encrypted" in tenon.error(f"FROM {table.relation}")


def test_damage_is_an_error_and_no_crash(tenon, tmp_path):
    rng = random.Random(1)
    table = Table(tmp_path / "t", COLUMNS)
    table.commit(table.file([(1, "a", "x")], [ID, TAG, PART], "x"))
    for path in sorted((table.folder / "metadata").iterdir()):
        whole = path.read_bytes()
        for length in (0, len(whole) // 2, len(whole) - 20):
            path.write_bytes(whole[:length])
            assert path.name in tenon.error(f"FROM {table.relation}")
        for _ in range(15):
            at = rng.randrange(len(whole))
            path.write_bytes(whole[:at] + bytes([rng.randrange(256)]) + whole[at + 1 :])
            done = tenon.run(f"FROM {table.relation}")
            assert done.returncode in (0, 1) and "panic" not in done.stderr
        path.write_bytes(whole)


def test_version_1_may_name_its_manifests_itself(tenon, tmp_path):
    table = Table(tmp_path / "t", COLUMNS[:1])
    table.commit(table.file([(1,)], [ID]))
    snapshot = {"snapshot-id": 1, "manifests": [table.manifests[0]["manifest_path"]]}
    old = {"format-version": 1, "location": str(table.folder), "schema": {"type": "struct", "fields": COLUMNS[:1]}}
    old |= {"partition-spec": [], "current-snapshot-id": 1, "snapshots": [snapshot]}
    (table.folder / "metadata/v1.metadata.json").write_text(json.dumps(old))
    assert tenon.rows(f"FROM {table.relation}") == [(1,)]
