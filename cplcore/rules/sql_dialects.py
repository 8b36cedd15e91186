"""What SQL engines spell differently, and sqlglot does not translate: reckoning with dates."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """Each piece is in the engine's own SQL, with `x` and `y` for what it is applied to."""

    title: str
    seconds: str
    """From the moment x to the moment y. Their time zones count, if they have any."""
    clock_seconds: str
    """The same between two times of day."""
    weekday: str
    """1 for Monday."""
    hour: str = "EXTRACT(HOUR FROM x)"
    day: str = "EXTRACT(DAY FROM x)"
    month: str = "EXTRACT(MONTH FROM x)"
    year: str = "EXTRACT(YEAR FROM x)"
    moment: str = "CAST(x AS TIMESTAMP)"
    date: str = "CAST(x AS DATE)"
    time: str = "CAST(x AS TIME)"
    join: str = "(CAST(x AS DATE) + CAST(y AS TIME))"
    """The day x at the time y."""
    excludes: bool = True
    """Whether `SELECT *` can leave columns out."""


ENGINES = {
    "duckdb": Dialect(
        "DuckDB",
        seconds="((EPOCH_US(y) - EPOCH_US(x)) / 1e6)",
        clock_seconds="(EPOCH(y) - EPOCH(x))",
        weekday="EXTRACT(ISODOW FROM x)",
    ),
    "postgres": Dialect(
        "PostgreSQL",
        seconds="(EXTRACT(EPOCH FROM y) - EXTRACT(EPOCH FROM x))",
        clock_seconds="EXTRACT(EPOCH FROM y - x)",
        weekday="EXTRACT(ISODOW FROM x)",
        excludes=False,
    ),
    "sqlite": Dialect(
        "SQLite",
        seconds="ROUND((JULIANDAY(y) - JULIANDAY(x)) * 86400, 3)",
        clock_seconds="ROUND((JULIANDAY(y) - JULIANDAY(x)) * 86400, 3)",
        weekday="((CAST(STRFTIME('%w', x) AS INTEGER) + 6) % 7 + 1)",
        hour="CAST(STRFTIME('%H', x) AS INTEGER)",
        day="CAST(STRFTIME('%d', x) AS INTEGER)",
        month="CAST(STRFTIME('%m', x) AS INTEGER)",
        year="CAST(STRFTIME('%Y', x) AS INTEGER)",
        moment="JULIANDAY(x)",
        date="DATE(x)",
        time="JULIANDAY(x)",
        join="(DATE(x) || ' ' || y)",
        excludes=False,
    ),
    "bigquery": Dialect(
        "BigQuery",
        seconds="(TIMESTAMP_DIFF(CAST(y AS TIMESTAMP), CAST(x AS TIMESTAMP), MICROSECOND) / 1e6)",
        clock_seconds="(TIME_DIFF(y, x, MICROSECOND) / 1e6)",
        weekday="(MOD(EXTRACT(DAYOFWEEK FROM x) + 5, 7) + 1)",
        moment="CAST(x AS DATETIME)",
        join="DATETIME(CAST(x AS DATE), CAST(y AS TIME))",
    ),
    "snowflake": Dialect(
        "Snowflake",
        seconds="(CAST(DATEDIFF(MICROSECOND, x, y) AS DOUBLE) / 1e6)",
        clock_seconds="(CAST(DATEDIFF(MICROSECOND, x, y) AS DOUBLE) / 1e6)",
        weekday="DAYOFWEEKISO(x)",
        join="TIMESTAMP_FROM_PARTS(CAST(x AS DATE), CAST(y AS TIME))",
    ),
}
