"""Runs users' functions for Tenon's server, one request at a time.

A request names its job. All but `next` go on with a header in JSON, and the pickled function.

    job      further parts                                     result
    scalar   the arguments                                     the values
    analyze  a row of the constant arguments                   what `analyze` chose, as JSON and pickled
    table    no rows of the result, and what `analyze` gave    nothing
    next                                                       more rows of the table, or nothing at its end

Rows travel as Arrow streams. An answer starts with `result`, with `error` before a traceback, or with `input`. To the
last, the server sends the next rows for a table function, or nothing at their end.
"""

import contextlib
import dataclasses
import functools
import inspect
import itertools
import json
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

# What a function prints must not end up among the answers.
ANSWERS = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import cloudpickle
from pyspark.sql.conversion import (
    ArrowBatchTransformer,
    ArrowTableToRowsConversion,
    LocalDataToArrowConversion,
    PandasToArrowConversion,
)
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructField, StructType
from pyspark.sql.udtf import AnalyzeArgument, SkipRestOfInputTableException
from pyspark.util import PythonEvalType as Kind

# A table function's rows are sent once there are this many, or they have this size.
BATCH_ROWS = 8192
BATCH_BYTES = 16 << 20

UDTFS = (Kind.SQL_TABLE_UDF, Kind.SQL_ARROW_TABLE_UDF, Kind.SQL_ARROW_UDTF)
AGGREGATES = (
    Kind.SQL_GROUPED_AGG_PANDAS_UDF,
    Kind.SQL_GROUPED_AGG_PANDAS_ITER_UDF,
    Kind.SQL_GROUPED_AGG_ARROW_UDF,
    Kind.SQL_GROUPED_AGG_ARROW_ITER_UDF,
)


@dataclasses.dataclass
class Call:
    """A function, with what it is to give."""

    function: Callable[..., Any]
    columns: StructType
    zone: str
    keywords: list[str | None]

    def apply(self, arguments: Sequence[Any]) -> Any:
        """Call the function, with those arguments by keyword that have one."""
        named = {key: value for key, value in zip(self.keywords, arguments, strict=False) if key}
        return self.function(*arguments[: len(arguments) - len(named)], **named)

    def from_rows(self, rows: Sequence[Any]) -> pa.Table:
        return LocalDataToArrowConversion.convert(rows, self.columns, False)

    def arrow_schema(self) -> pa.Schema:
        return to_arrow_schema(self.columns, timezone="UTC")

    def series(self, table: pa.Table, splits_structs: bool = True) -> list[Any]:
        """Return the columns of a table as pandas has them. A struct that is split is a DataFrame."""
        schema = schema_of(table)
        return ArrowBatchTransformer.to_pandas(table, timezone=self.zone, schema=schema, df_for_struct=splits_structs)

    def frame(self, table: pa.Table) -> Any:
        import pandas as pd

        return pd.concat(self.series(table, splits_structs=False), axis=1, keys=table.column_names)

    def from_series(self, columns: list[Any]) -> pa.Table:
        batch = PandasToArrowConversion.convert(columns, self.columns, timezone=self.zone, assign_cols_by_name=True)
        return pa.Table.from_batches([batch]).cast(self.arrow_schema())

    def from_frame(self, frame: Any) -> pa.Table:
        """As in Spark, columns are matched by name if they have names, and else by position."""
        import pandas as pd

        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"The function must give a pandas.DataFrame, and gave a {type(frame).__name__}.")
        if frame.empty:
            return self.arrow_schema().empty_table()
        if len(frame.columns) != len(self.columns):
            raise ValueError(f"The function gave {list(frame.columns)}, not {self.columns.names}.")
        if any(isinstance(name, str) for name in frame.columns):
            frame = frame[self.columns.names]
        return self.from_series([column for _, column in frame.items()])

    def from_table(self, table: pa.Table) -> pa.Table:
        return table.select(self.columns.names).cast(self.arrow_schema())


def schema_of(table: pa.Table) -> StructType:
    return from_arrow_schema(table.schema, prefer_timestamp_ntz=True)


def rows_of(table: pa.Table) -> Sequence[Any]:
    if not table.num_columns:
        return [()] * int(table.num_rows)
    return ArrowTableToRowsConversion.convert(table, schema_of(table))


def columns_between(table: pa.Table, start: int, end: int | None = None) -> pa.Table:
    return table.select(range(table.num_columns)[start:end])


def for_columns(call: Call, table: pa.Table, kind: int) -> pa.Table:
    is_pandas = kind in (Kind.SQL_SCALAR_PANDAS_UDF, Kind.SQL_SCALAR_PANDAS_ITER_UDF)
    arguments = call.series(table) if is_pandas else [a.combine_chunks() for a in table.columns]
    if kind in (Kind.SQL_SCALAR_PANDAS_ITER_UDF, Kind.SQL_SCALAR_ARROW_ITER_UDF):
        results = call.function(iter([arguments[0] if len(arguments) == 1 else tuple(arguments)]))
    else:
        results = [call.apply(arguments)]
    if is_pandas:
        return pa.concat_tables(call.from_series([result]) for result in results)
    return pa.concat_tables(call.from_table(pa.table({"result": result})) for result in results)


def for_each_group(call: Call, table: pa.Table, kind: int) -> pa.Table:
    """Aggregate. Each row of `table` has the arguments of one group, as an array of structs."""
    is_pandas = kind in (Kind.SQL_GROUPED_AGG_PANDAS_UDF, Kind.SQL_GROUPED_AGG_PANDAS_ITER_UDF)
    results = []
    for group in table.column(0):
        rows = pa.Table.from_struct_array(group.values)
        arguments = call.series(rows) if is_pandas else [a.combine_chunks() for a in rows.columns]
        if kind in (Kind.SQL_GROUPED_AGG_PANDAS_UDF, Kind.SQL_GROUPED_AGG_ARROW_UDF):
            results.append(call.apply(arguments))
        else:
            results.append(call.function(iter([arguments[0] if len(arguments) == 1 else tuple(arguments)])))
    if is_pandas:
        import pandas as pd

        return call.from_series([pd.Series(results)])
    return call.from_table(pa.table({"result": pa.array(results)}))


def scalar(call: Call, table: pa.Table, kind: int) -> pa.Table:
    if kind in (Kind.SQL_BATCHED_UDF, Kind.SQL_ARROW_BATCHED_UDF):
        return call.from_rows([(call.apply(row),) for row in rows_of(table)])
    if kind in AGGREGATES:
        return for_each_group(call, table, kind)
    result = for_columns(call, table, kind)
    if result.num_rows != table.num_rows:
        raise ValueError(f"The function gave {result.num_rows} values for {table.num_rows} rows.")
    return result


def input_pieces() -> Iterator[tuple[int, pa.Table]]:
    """Yield a table function's input in pieces, each with the number of its partition."""
    number = 0
    while True:
        send([b"input"])
        if not (stream := receive()[0]):
            return
        table = decoded(stream)
        starts = pc.indices_nonzero(table.columns[-1]).to_pylist()
        bounds = sorted({0, *starts, table.num_rows})
        arguments = columns_between(table, 0, -1)
        for start, end in itertools.pairwise(bounds):
            number += start > 0 or starts[:1] == [0]
            yield number, arguments.slice(start, end - start)


def input_partitions() -> Iterator[Iterator[pa.Table]]:
    for _, pieces in itertools.groupby(input_pieces(), key=lambda numbered: numbered[0]):
        yield (piece for _, piece in pieces)


def for_batches(call: Call, kind: int) -> Iterator[pa.Table]:
    """`mapInPandas` and `mapInArrow`."""
    for pieces in input_partitions():
        if kind == Kind.SQL_MAP_PANDAS_ITER_UDF:
            yield from map(call.from_frame, call.function(map(call.frame, pieces)))
        else:
            for batch in call.function(batch for piece in pieces for batch in piece.to_batches()):
                yield call.from_table(pa.Table.from_batches([batch]))


def cogroup_sides(table: pa.Table, left_width: int) -> list[pa.Table]:
    is_left = table.column(0)
    left = columns_between(table, 1, 1 + left_width).filter(is_left)
    return [left, columns_between(table, 1 + left_width).filter(pc.invert(is_left))]


def for_groups(call: Call, kind: int, layout: dict[str, int]) -> Iterator[pa.Table]:
    """`applyInPandas` and `applyInArrow`."""
    is_pandas = kind in (
        Kind.SQL_GROUPED_MAP_PANDAS_UDF,
        Kind.SQL_GROUPED_MAP_PANDAS_ITER_UDF,
        Kind.SQL_COGROUPED_MAP_PANDAS_UDF,
    )
    iterates = kind in (Kind.SQL_GROUPED_MAP_PANDAS_ITER_UDF, Kind.SQL_GROUPED_MAP_ARROW_ITER_UDF)
    is_cogroup = "left_width" in layout
    takes_key = len(inspect.getfullargspec(call.function).args) > 1 + is_cogroup
    for pieces in input_partitions():
        first = next(pieces)
        values = (columns_between(piece, layout["keys"]) for piece in itertools.chain([first], pieces))
        arguments: list[Any]
        if iterates:
            arguments = [map(call.frame, values) if is_pandas else (b for v in values for b in v.to_batches())]
        else:
            whole = pa.concat_tables(values)
            sides = cogroup_sides(whole, layout["left_width"]) if is_cogroup else [whole]
            arguments = [call.frame(side) for side in sides] if is_pandas else sides
        if takes_key:
            keys = columns_between(first.slice(0, 1), 0, layout["keys"])
            columns = call.series(keys, splits_structs=False) if is_pandas else keys.columns
            arguments.insert(0, tuple(column[0] for column in columns))
        given = call.function(*arguments)
        for result in given if iterates else [given]:
            yield call.from_frame(result) if is_pandas else call.from_table(pa.table(result))


def split_arguments(table: pa.Table, arguments: list[dict[str, Any]]) -> Iterator[tuple[pa.Table, bool]]:
    """Yield the columns of each argument of a UDTF, and whether it is a table."""
    start = 0
    for argument in arguments:
        width = argument.get("table_width", 1)
        yield columns_between(table, start, start + width), "table_width" in argument
        start += width


def analyze(call: Call, row: pa.Table, arguments: list[dict[str, Any]]) -> list[bytes]:
    described = []
    for argument, (columns, is_table) in zip(arguments, split_arguments(row, arguments), strict=True):
        schema = schema_of(columns)
        value = None if is_table else rows_of(columns)[0][0]
        data_type = schema if is_table else schema[0].dataType
        described.append(AnalyzeArgument(data_type, value, is_table, argument.get("is_constant", False)))
    result = call.apply(described)
    if result.select:
        raise NotImplementedError("Tenon does not support `select` in an AnalyzeResult.")
    order = []
    for key in result.orderBy:
        nulls_first = key.ascending if key.overrideNullsFirst is None else key.overrideNullsFirst
        order.append({"sql": key.name, "ascending": key.ascending, "nulls_first": nulls_first})
    chosen = {
        "schema": result.schema.jsonValue(),
        "is_single": result.withSinglePartition,
        "partition": [key.name for key in result.partitionBy],
        "order": order,
    }
    return [json.dumps(chosen).encode(), cloudpickle.dumps(result)]  # type: ignore[no-untyped-call]


def udtf_calls(pieces: Iterator[pa.Table], arguments: list[dict[str, Any]], kind: int) -> Iterator[Sequence[Any]]:
    """Yield the arguments for each call of `eval`."""
    for piece in pieces:
        split = list(split_arguments(piece, arguments))
        if kind != Kind.SQL_ARROW_UDTF:
            columns = [rows_of(part) if is_table else [row[0] for row in rows_of(part)] for part, is_table in split]
            yield from zip(*columns, strict=True) if columns else [()] * piece.num_rows
            continue
        batches = [(part.combine_chunks().to_batches()[0], is_table) for part, is_table in split]
        if any(is_table for _, is_table in split):
            yield [batch if is_table else batch.column(0) for batch, is_table in batches]
        else:
            yield from ([batch.column(0).slice(row, 1) for batch, _ in batches] for row in range(piece.num_rows))


def udtf_results(call: Call, kind: int, arguments: list[dict[str, Any]], state: bytes) -> Iterator[tuple[int, Any]]:
    """Yield all that a UDTF yields, each with the number of the call of `eval` that came last."""
    takes_state = state and len(inspect.signature(call.function).parameters) == 1
    for pieces in input_partitions():
        handler = call.function(pickle.loads(state)) if takes_state else call.function()
        evaluate = dataclasses.replace(call, function=handler.eval)
        number = 0
        try:
            with contextlib.suppress(SkipRestOfInputTableException):
                for number, values in enumerate(udtf_calls(pieces, arguments, kind)):
                    yield from ((number, result) for result in evaluate.apply(values) or ())
            if hasattr(handler, "terminate"):
                yield from ((number, result) for result in handler.terminate() or ())
        finally:
            if hasattr(handler, "cleanup"):
                handler.cleanup()


def for_udtf(call: Call, kind: int, details: dict[str, Any], state: bytes) -> Iterator[pa.Table]:
    results = udtf_results(call, kind, details["arguments"], state)
    while chunk := list(itertools.islice(results, 1 if kind == Kind.SQL_ARROW_UDTF else BATCH_ROWS)):
        owners = [owner for owner, _ in chunk]
        if kind == Kind.SQL_ARROW_UDTF:
            table = call.from_table(pa.table(chunk[0][1]))
            owners *= table.num_rows
        else:
            table = call.from_rows([row for _, row in chunk])
        yield table.append_column("owner", pa.array(owners, pa.int32())) if details["tells_owners"] else table


def decoded(stream: bytes) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()


def encoded(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return bytes(sink.getvalue())


def next_rows(tables: Iterable[pa.Table]) -> bytes:
    """Return enough of `tables` for a batch, or nothing if there are no more."""
    taken, rows, size = [], 0, 0
    for table in tables:
        taken.append(table)
        rows += table.num_rows
        size += table.nbytes
        if rows >= BATCH_ROWS or size >= BATCH_BYTES:
            break
    return encoded(pa.concat_tables(taken)) if taken else b""


@functools.lru_cache(maxsize=64)
def unpickled(command: bytes) -> Any:
    return pickle.loads(command)


class Worker:
    def __init__(self) -> None:
        # The rows of the table function that was started last.
        self.rows: Iterator[pa.Table] = iter(())

    def answer(self, job: bytes, *parts: bytes) -> list[bytes]:
        if job == b"next":
            return [next_rows(self.rows)]
        self.rows = iter(())
        header, command, table = json.loads(parts[0]), parts[1], decoded(parts[2])
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        if header["version"] != version:
            raise RuntimeError(f"PYSPARK_PYTHON is {version}, and the program's {header['version']}.")
        kind, zone, details = header["kind"], header["zone"], header["details"]
        if job == b"scalar":
            function, returns = unpickled(command)
            call = Call(function, StructType([StructField("result", returns)]), zone, details["keywords"])
            return [encoded(scalar(call, table, kind))]
        keywords = [argument["keyword"] for argument in details["arguments"]]
        if job == b"analyze":
            return analyze(Call(unpickled(command).analyze, StructType(), zone, keywords), table, details["arguments"])
        if kind in UDTFS:
            self.rows = for_udtf(Call(unpickled(command), schema_of(table), zone, keywords), kind, details, parts[3])
        else:
            function, returns = unpickled(command)
            call = Call(function, returns, zone, [])
            self.rows = for_groups(call, kind, details["layout"]) if details["layout"] else for_batches(call, kind)
        return []


def receive() -> list[bytes]:
    def number() -> int:
        return int.from_bytes(sys.stdin.buffer.read(8), "little")

    return [sys.stdin.buffer.read(number()) for _ in range(number())]


def send(parts: list[bytes]) -> None:
    sys.stdout.flush()
    ANSWERS.write(len(parts).to_bytes(8, "little"))
    for part in parts:
        ANSWERS.write(len(part).to_bytes(8, "little"))
        ANSWERS.write(part)
    ANSWERS.flush()


def main() -> None:
    worker = Worker()
    while request := receive():
        try:
            send([b"result", *worker.answer(*request)])
        except Exception:  # noqa: BLE001 (whatever the function raises goes to its caller)
            send([b"error", traceback.format_exc().encode(errors="replace")])


main()
