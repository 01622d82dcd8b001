"""Run PySpark code on Tenon, without Java.

PySpark is imported only when it is needed, since pytest loads this package in every run.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from tenon_sql._inquiries import Comparison, compare, diagnose, suggest_join, summarize
from tenon_sql._warnings import FileWarning, JoinWarning

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

__all__ = ["Comparison", "FileWarning", "JoinWarning", "compare", "diagnose", "session", "suggest_join", "summarize"]


def session() -> SparkSession:
    """Return a session on a server that ends with this process. Later calls return the same one."""
    from pyspark.sql import SparkSession

    from tenon_sql._redirect import redirect

    redirect()
    return SparkSession.builder.getOrCreate()
