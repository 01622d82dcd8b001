"""DIAGNOSE, COMPARE, SUGGEST JOIN and SUMMARIZE of DataFrames.

The server takes a hint such as `tenon.compare` as the question, and the sides of a join as its two frames.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """How two frames differ. It prints as its report, and is true if they are the same."""

    report: str
    #: The counts, such as `changed_rows` and `left_only_rows`.
    figures: dict[str, Any]
    #: The rows that differ. They are computed by its actions.
    rows: DataFrame

    @property
    def is_same(self) -> bool:
        return bool(self.figures["is_same"])

    def assert_same(self) -> None:
        """Raise an AssertionError with the report if the frames differ."""
        __tracebackhide__ = True
        if not self.is_same:
            raise AssertionError(self.report)

    def __bool__(self) -> bool:
        return self.is_same

    def __repr__(self) -> str:
        return self.report


def diagnose(frame: DataFrame, extended: bool = False) -> None:
    """Print what each join of `frame` did to its rows, and why. `extended` adds every finding and mend."""
    question = "tenon.diagnose_extended" if extended else "tenon.diagnose"
    print(frame.hint(question).collect()[0][0])


def compare(a: DataFrame, b: DataFrame, key: str | Sequence[str] = (), tolerance: float | None = None) -> Comparison:
    """Compare the rows that have the same `key`, or without one the two multisets.

    `tolerance` is the largest difference at which two doubles or floats are equal.
    """
    columns = [key] if isinstance(key, str) else list(key)
    parameters = ["" if tolerance is None else str(float(tolerance)), *columns]
    both = a.crossJoin(b)
    figures = both.hint("tenon.compare", *parameters).collect()[0].asDict(recursive=True)
    report = figures.pop("report")
    return Comparison(report, figures, both.hint("tenon.differences", *parameters))


def suggest_join(a: DataFrame, b: DataFrame) -> DataFrame:
    """Return conditions that join the two, the best first. They call a frame by its alias, or else `a` and `b`."""
    return computed(a.crossJoin(b).hint("tenon.suggest_join"))


def summarize(frame: DataFrame) -> DataFrame:
    """Return the type, the NULLs, the distinct values and the range of each column, and what could be a key."""
    return computed(frame.hint("tenon.summarize"))


def computed(answer: DataFrame) -> DataFrame:
    """Keep the rows of `answer`. Otherwise each look at its schema would ask the question again."""
    return answer.localCheckpoint()
