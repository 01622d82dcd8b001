"""Makes every `SparkSession` of this process one of Tenon's."""

import functools
import os
from collections.abc import Mapping
from typing import Any

from tenon_sql._server import Server
from tenon_sql._warnings import warn_of

# These choose where Spark runs, which is now Tenon.
PLACEMENT = ("spark.master", "spark.remote", "spark.api.mode")

_is_redirected = False


class SparkContext:
    """Stands in for the `sparkContext` that Spark Connect lacks."""

    def setLogLevel(self, level: str) -> None:
        """Do nothing, since Tenon writes no log."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Tenon does not support sparkContext.{name}: it has no RDDs and no JVM.")


def client_url(url: str) -> str:
    """Return `url` with its token as a plain header.

    PySpark 3.5 sends a token only over TLS. Later versions start a thread for it in each call.
    """
    return url.replace(";token=", ";authorization=Bearer%20")


def redirect(settings: Mapping[str, str] | None = None) -> None:
    """Send all sessions to a server with these settings, which starts with the first of them."""
    global _is_redirected
    if _is_redirected:
        return
    _is_redirected = True
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"
    # Beside `.master(…)`, PySpark would call this a conflict.
    os.environ.pop("SPARK_REMOTE", None)

    from pyspark.sql import SparkSession
    from pyspark.sql.connect.client import SparkConnectClient
    from pyspark.sql.connect.session import SparkSession as ConnectSession

    server = functools.cache(lambda: Server(settings or {}))

    def redirected(builder: Any) -> Any:
        options = {key: value for key, value in builder._options.items() if key not in PLACEMENT}
        return ConnectSession.builder.config(map=options).remote(client_url(server().url))

    # PySpark 3.5 lacks this, and so gets no warnings.
    verify: Any = getattr(SparkConnectClient, "_verify_response_integrity", None)

    # The client calls this for each response, on the thread that asked.
    def verify_and_warn(client: Any, response: Any) -> None:
        verify(client, response)
        warn_of(response)

    replacements: list[tuple[type, str, Any]] = [
        (SparkSession.Builder, "getOrCreate", lambda builder: redirected(builder).getOrCreate()),
        (SparkSession.Builder, "create", lambda builder: redirected(builder).create()),
        (ConnectSession, "sparkContext", SparkContext()),
        (SparkConnectClient, "_verify_response_integrity", verify_and_warn),
    ]
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)
