import csv
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.formula.translate import Translator

from cplcore import Review
from cplcore.export.formulas import as_formulas, paste_at
from cplcore.export.spreadsheet import safe_xlsx
from cplcore.review import Checker
from cplcore.review.conditions import all_hold
from cplcore.review.labelling import residuals
from cplcore.tables import read


def block(review):
    return [line.split("\t") for line in as_formulas(review).splitlines()]


def test_formulas_name_the_cells_of_the_first_row():
    rows = "".join(f"n,{x},{2 * x - 1}\n" for x in range(30))
    review = Review.of(read(f"Prices\n\nname,x,y\n{rows}".encode()))
    review = review.with_typed("y = 2*x - 1 within 0.5")
    headings, (expected, holds) = block(review)
    assert (paste_at(review), headings[0]) == ("D3", "Group 0: expected y")
    assert expected == '=IF(COUNT(B4)=1,2*B4-1,"")'
    assert holds.startswith("=IF(AND(ISNUMBER(D4),COUNT(C4)=1),ABS(C4-D4)<=0.5")


def test_users_text_stays_inside_its_heading(awkward):
    headings, formulas = block(awkward)
    assert len(headings) == len(formulas) == 2 * len(awkward.outcome().groups)
    assert all(heading.startswith("Group ") and '"' not in heading for heading in headings)


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_agrees(awkward, derived, tmp_path):
    reviews = {"awkward": awkward, "derived": derived}
    for name, review in reviews.items():
        file, table = tmp_path / f"{name}.xlsx", review.reading.table
        file.write_bytes(safe_xlsx(table.reset_index(drop=True)))
        book = openpyxl.load_workbook(file)
        for at, (heading, formula) in enumerate(
            zip(*block(review), strict=True), table.shape[1] + 1
        ):
            letter = book.active.cell(1, at, heading).column_letter
            filler = Translator(formula, f"{letter}2")
            for row in range(2, len(table) + 2):
                book.active.cell(row, at, filler.translate_formula(f"{letter}{row}"))
        book.save(file)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    files = [f"{name}.xlsx" for name in reviews]
    command = ["soffice", profile, "--headless", "--convert-to", "csv", *files]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    for name, review in reviews.items():
        with (tmp_path / f"{name}.csv").open(errors="replace", newline="") as file:
            cells = np.array([*csv.reader(file)][1:])[:, review.reading.table.shape[1] :]
        checker = Checker.of(review.analysis)
        table, scope = review.analysis.replayed(review.reading.table, checker.columns)
        for k, rule in enumerate(r for r in checker.rules if r.verdict != "rejected"):
            expected = pd.to_numeric(cells[:, 2 * k])
            np.testing.assert_allclose(expected, rule.dependency().computed(table), atol=1e-6)
            off = np.abs(residuals(rule, table))
            applies = scope & all_hold(rule.conditions, table) & ~np.isnan(off)
            holds = np.where(applies, np.where(off <= rule.tolerance, "TRUE", "FALSE"), "")
            assert cells[:, 2 * k + 1].tolist() == holds.tolist()
