import re
from io import BytesIO
from itertools import accumulate

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.formula.translate import Translator

from cplcore import InputError, Review
from cplcore.export.formulas import as_formulas, paste_at
from cplcore.export.spreadsheet import safe_xlsx
from cplcore.review import Checker
from cplcore.review.file import dumps, loads
from cplcore.tables import read

REVIEWS = ["awkward", "derived", "twofold", "ledger", "filtered", "sprawling", "offset"]


def block(review):
    return [line.split("\t") for line in as_formulas(review).splitlines()]


@pytest.fixture(scope="module")
def offset():
    """A workbook whose table starts at B3, with a spacer column, a subtotal and a side note."""
    book = openpyxl.Workbook()
    rows = [["Cash book"], [], [None, "item", "paid", None, "balance"]]
    paid = np.random.default_rng(0).integers(1, 99, 30)
    rows += [[None, "x", int(p), None, int(b)] for p, b in zip(paid, paid.cumsum(), strict=True)]
    rows[23][4] += 1
    rows.insert(13, [None, "Subtotal", int(paid[:10].sum())])
    for row in rows:
        book.active.append(row)
    book.save(content := BytesIO())
    return Review.of(read(content.getvalue())).with_typed("balance = previous(balance) + paid")


@pytest.fixture(scope="module")
def computed(request, recalculated, tmp_path_factory):
    """By review: the pasted cells on its table's rows, as LibreOffice works them out."""
    folder, files = tmp_path_factory.mktemp("sheets"), {}
    for name in REVIEWS:
        review = request.getfixturevalue(name)
        reading = review.reading
        plain = reading.format != "workbook"
        content = safe_xlsx(reading.table.reset_index(drop=True)) if plain else reading.source
        sheet = openpyxl.load_workbook(BytesIO(content)).active
        corner, last = sheet[paste_at(review)], sheet.max_row
        for at, (heading, formula) in enumerate(zip(*block(review), strict=True), corner.column):
            assert sheet.cell(corner.row, at).value is None
            letter = sheet.cell(corner.row, at, heading).column_letter
            filler = Translator(formula, f"{letter}{corner.row + 1}")
            for row in range(corner.row + 1, last + 1):
                sheet.cell(row, at, filler.translate_formula(f"{letter}{row}"))
        sheet.parent.save(folder / f"{name}.xlsx")
        lines = np.arange(1, last) if plain else reading.table.index - 1
        files[name] = lines, corner.column - 1
    cells = recalculated([folder / f"{name}.xlsx" for name in files])
    return {
        n: own[lines, left:] for (n, (lines, left)), own in zip(files.items(), cells, strict=True)
    }


@pytest.mark.parametrize("name", REVIEWS)
def test_libreoffice_flags_the_rows_that_the_check_does(request, computed, expected, name):
    review, cells = request.getfixturevalue(name), computed[name]
    wanted = expected(review)
    wanted.pop(f"group_{review.analysis.view}", None)  # it is `group`, and not written twice
    words = {"TRUE": True, "FALSE": False, "": None}
    for place, own in enumerate(wanted.values()):
        assert [words[c] if c in words else int(c) for c in cells[:, place]] == own
    checker = Checker.of(review.analysis)
    table = review.analysis.replayed(review.reading.table, checker.columns)
    for k, rule in enumerate(checker.rules):
        values = pd.to_numeric(cells[:, len(wanted) + 2 * k])
        np.testing.assert_allclose(values, table.numbers(rule.equation.computed), atol=1e-6)


def test_formulas_go_beside_the_table_and_name_its_real_cells(offset):
    reopened = Review.reopened(*loads(dumps(offset.analysis, offset.reading.table)))
    assert paste_at(offset) == paste_at(reopened) == "F3"
    assert block(offset) == block(reopened)
    assert offset.outcome().misfits.sum() == 2


def test_an_earlier_analysis_of_a_sheet_gets_no_guess_at_where_to_paste(offset):
    content = re.sub(rb'"positions": \{[^}]*\},', b"", dumps(offset.analysis, offset.reading.table))
    with pytest.raises(InputError, match="pasted over"):
        paste_at(Review.reopened(*loads(content)))


def test_no_formula_passes_the_limits_of_excel(sprawling, filtered):
    for formula in (*block(sprawling)[1], *block(filtered)[1]):
        assert len(formula) <= 8192
        bare = re.sub(r'"[^"]*"|\{[^}]*\}', "", formula)
        assert max(accumulate((c == "(") - (c == ")") for c in bare)) <= 64
        while inner := re.findall(r"\([^()]*\)", bare):
            assert max(each.count(",") for each in inner) < 255
            bare = re.sub(r"\([^()]*\)", "", bare)


def test_users_text_stays_inside_its_heading(awkward):
    headings, formulas = block(awkward)
    assert len(headings) == len(formulas)
    assert all(h.startswith(("Group", "Misfit", "Working")) and '"' not in h for h in headings)
