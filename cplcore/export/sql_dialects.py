"""What SQL engines spell differently, and sqlglot does not translate: reckoning with dates."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """Each piece is in the engine's own SQL, with `x` and `y` for what it is applied to."""

    title: str
    seconds: str
    """From the moment x to the moment y."""
    weekday: str
    """1 for Monday."""
    hour: str = "EXTRACT(HOUR FROM x)"
    month: str = "EXTRACT(MONTH FROM x)"
    moment: str = "CAST(x AS TIMESTAMP)"
    day: str = "CAST(x AS DATE)"
    time: str = "CAST(x AS TIME)"
    join: str = "(CAST(x AS DATE) + CAST(y AS TIME))"
    """The day x at the time y."""
    excludes: bool = True
    """Whether `SELECT *` can leave columns out."""
    coerces: bool = True
    """Whether a column of numbers can be compared with digits in quotes."""


ENGINES = {
    "duckdb": Dialect("DuckDB", seconds="EPOCH(y - x)", weekday="EXTRACT(ISODOW FROM x)"),
    "postgres": Dialect(
        "PostgreSQL",
        seconds="CAST(EXTRACT(EPOCH FROM y - x) AS DOUBLE PRECISION)",
        weekday="EXTRACT(ISODOW FROM x)",
        excludes=False,
    ),
    "sqlite": Dialect(
        "SQLite",
        seconds="ROUND((JULIANDAY(y) - JULIANDAY(x)) * 86400, 3)",
        weekday="((CAST(STRFTIME('%w', x) AS INTEGER) + 6) % 7 + 1)",
        hour="CAST(STRFTIME('%H', x) AS INTEGER)",
        month="CAST(STRFTIME('%m', x) AS INTEGER)",
        moment="JULIANDAY(x)",
        day="DATE(x)",
        time="JULIANDAY(x)",
        join="(DATE(x) || ' ' || y)",
        excludes=False,
    ),
    "bigquery": Dialect(
        "BigQuery",
        seconds="(DATETIME_DIFF(y, x, MICROSECOND) / 1e6)",
        weekday="(MOD(EXTRACT(DAYOFWEEK FROM x) + 5, 7) + 1)",
        moment="CAST(x AS DATETIME)",
        join="DATETIME(CAST(x AS DATE), CAST(y AS TIME))",
        coerces=False,
    ),
    "snowflake": Dialect(
        "Snowflake",
        seconds="(CAST(DATEDIFF(MICROSECOND, x, y) AS DOUBLE) / 1e6)",
        weekday="DAYOFWEEKISO(x)",
        join="TIMESTAMP_FROM_PARTS(CAST(x AS DATE), CAST(y AS TIME))",
    ),
}
