"""The rules as checks in a data pipeline: a pandera schema, and dbt tests."""

import re
from io import BytesIO
from uuid import uuid4
from zipfile import ZipFile

from cplcore.errors import InputError
from cplcore.export.plan import Plan
from cplcore.export.script import as_literal
from cplcore.export.sql import as_sql
from cplcore.export.templates import template
from cplcore.review.analysis import Analysis
from cplcore.review.checking import Checker, binding
from cplcore.rules.expressions import Column


def as_pandera(analysis: Analysis) -> str:
    """A module whose `schema` fails the rows that `cpl check` calls misfits."""
    checker = Checker.of(analysis)
    terms = Plan(checker).terms
    read = (terms.get(n, Column(n)) for n in (*checker.columns, *analysis.recipe.filtered_columns))
    return template("schema.py.jinja").render(
        document=as_literal(analysis),
        columns=list(dict.fromkeys(repr(name) for term in read for name in term.columns)),
        checks={f.view: repr("; ".join(map(str, f.live))) for f in binding(checker.findings)},
    )


def dbt_tests(analysis: Analysis, model: str, dialect: str = "duckdb") -> dict[str, str]:
    """By file name: for each finding that makes misfits, a test that selects them in `model`."""
    if not re.fullmatch(r"[^\W\d]\w*", model):
        raise InputError(f"{model!r} is not the name of a dbt model. Write one like bills.")
    tests = {}
    for finding in binding(Checker.of(analysis).findings):
        table = f"t{uuid4().hex}"  # which no users' text holds
        query = as_sql(analysis, finding.view, dialect, table, only_misfits=True).rstrip(";\n")
        # dbt reads the file as a template, in which users' braces would be code.
        query = query.replace("{", "{{ '{' }}")
        name = re.sub(r"[^a-z0-9]+", "_", finding.live[0].left.lower())[:30].strip("_")
        query = re.sub(f'["`]{table}["`]', f"{{{{ ref('{model}') }}}}", query)
        tests[f"cpl_{model}_{finding.view}_{name}.sql"] = f"{query}\n"
    return tests


def as_dbt(analysis: Analysis, model: str, dialect: str = "duckdb") -> bytes:
    """Those as a zip archive, to unpack in a dbt project."""
    with ZipFile(content := BytesIO(), "w") as archive:
        for name, text in dbt_tests(analysis, model, dialect).items():
            archive.writestr(f"tests/{name}", text)
    return content.getvalue()
