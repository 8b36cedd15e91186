"""Numbers, dates and text, as people write them."""

import numpy as np
import pandas as pd
import pytest

from cplcore import InputError, read_table
from cplcore.tables import ReadingWarning, ReadOptions, likely_missing_codes, plain, read


def column_of(*cells, name="v", separator=";", **options):
    lines = [f"n{separator}{name}", *(f"{7 * at % 5}{separator}{c}" for at, c in enumerate(cells))]
    return read("\n".join(lines).encode(), ReadOptions(separator=separator, **options))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["0,435", "1,286"], [0.435, 1.286]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1.234.567", "2.000"], [1234567, 2000]),
        (["1\u202f234,5", "2\xa0000"], [1234.5, 2000]),
        (["1'234.50", "12,34,567.5"], [1234.5, 1234567.5]),
        (["$1,234.50", "-$3", "$-4", "($5.25)", "$ (6)", "$ -"], [1234.5, -3, -4, -5.25, -6, 0]),
        (["12,50 €", "3,00- €", "EUR 4"], [12.5, -3, 4]),
        (["12.3%", "-5 %", "(7%)", "1e1%"], [0.123, -0.05, -0.07, 0.1]),
        (["−1.5", "+2", "1.5E-3", "(1e-3)", ".5", "7."], [-1.5, 2, 0.0015, -0.001, 0.5, 7]),
        (["1,200.50 DR", "30.00 cr", "7Dr.", "CR 4.5"], [-1200.5, 30, -7, 4.5]),
        (["12.50", "3.25 CR"], [12.5, -3.25]),
        (["12.50", "3.25 dr"], [12.5, -3.25]),
        (["12.50 Dr", "3.25 Dr", "0.00"], [12.5, 3.25, 0]),
        (["Rs. 5,73,301.82", "Rs.500", "-Rs 20", "₹1,00,000"], [573301.82, 500, -20, 100000]),
        (["Rs.500", "Rs.20"], [500, 20]),
        (['="12.50"', '"=""3"""', '=""'], [12.5, 3, np.nan]),
        (["37:30", "8:15", "120:00:36", "-0:30", ""], [37.5, 8.25, 120.01, -0.5, np.nan]),
        (["１２．５", "3"], [12.5, 3]),
        (["12.5 kg", "3 kg", "n/a"], [12.5, 3, np.nan]),
        (["1.5", "NA", "-", "***", "#N/A", "null", "."], [1.5, *[np.nan] * 6]),
        (["0.1", "0.30000000000000004", "1e-320"], [0.1, 0.30000000000000004, 1e-320]),
    ],
)
def test_numbers(cells, values):
    reading = column_of(*cells)
    np.testing.assert_array_equal(reading.table["v"], values)
    assert not reading.findings.strays
    assert not reading.findings.questions


@pytest.mark.parametrize(
    "cells",
    [
        ["08123", "10115"],
        ["12345678901234567891", "12345678901234567892"],
        ["1.2 kg", "300 g"],
        ["12A", "14A"],
        ["10²", "5¹"],
        ["NA", "DE"],
        ["1.2.3", "4.5.6"],
    ],
)
def test_what_only_looks_like_numbers_or_gaps_stays_text(cells):
    assert column_of(*cells).table["v"].tolist() == cells


@pytest.mark.parametrize(
    ("separator", "cells"),
    [(";", ["1,234", "5,678"]), (";", ["1.234", "5.678"]), ("\t", ["1.234", "567"])],
)
def test_a_mark_that_may_be_either_is_a_question(separator, cells):
    reading = column_of(*cells, separator=separator)
    (question,) = reading.findings.questions
    assert reading.unsettled
    assert sorted(question.choices.values()) == ["1.234", "1234"]
    for mark, meaning in question.choices.items():
        answered = reading.again(question.answered(reading.options, mark))
        assert answered.table["v"].iloc[0] == float(meaning)
        assert not answered.unsettled


def test_read_table_does_not_guess():
    content = b"a;b\n1,234;1\n5,678;2\n"
    with pytest.raises(InputError, match=r"1,234 means 1234 or 1\.234.*decimal=','"):
        read_table(content)
    assert read_table(content, decimal=",")["a"].tolist() == [1.234, 5.678]


def test_one_column_settles_the_mark_for_the_others():
    assert read_table(b"a;b\n1,435;2,87\n1,286;4\n")["a"].tolist() == [1.435, 1.286]


@pytest.mark.parametrize("large", [0, plain.LARGE])
def test_one_marked_number_among_thousands_of_whole_ones_is_not_missed(large, monkeypatch):
    monkeypatch.setattr(plain, "LARGE", large)
    whole = [10_000] * 20_001
    assert column_of(*whole, "2,5", *whole[:9000]).table["v"].min() == 2.5
    assert column_of(*whole, "1.234", *whole[:9000]).unsettled


def test_a_column_from_another_source_keeps_its_own_mark():
    table = read_table(b"a;b\n1,5;2.25\n3,25;1.125\n7,75;0.5\n")
    assert table.to_numpy().tolist() == [[1.5, 2.25], [3.25, 1.125], [7.75, 0.5]]


def test_custom_settles_thousands_in_a_comma_separated_file_and_says_so():
    with pytest.warns(ReadingWarning, match="19,582 was read as 19582"):
        assert read_table(b'a,b\n1,"19,582"\n2,472\n')["b"].tolist() == [19582, 472]


def test_mixed_currencies_are_pointed_out():
    assert "mixes $ and €" in column_of("$1", "€2").notices[0]


def test_stray_cells_become_gaps_and_are_listed():
    reading = column_of(*range(3, 40, 2), "about 7", "#DIV/0!", "inf", 8)
    assert reading.table.index[reading.table["v"].isna()].tolist() == [21, 22, 23]
    (strays,) = reading.findings.strays
    assert strays.cells == {21: "about 7", 22: "#DIV/0!", 23: "inf"}


def test_a_column_of_many_words_stays_text_unless_numbers_are_asked_for():
    cells = [1, 2, "low", 4, "high"]
    assert "kept as text" in column_of(*cells).notices[0]
    assert column_of(*cells, number_columns=["v"]).table["v"].sum() == 7
    assert column_of(1, 2, text_columns=["v"]).table["v"].tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2024-01-31T16:05", "2024-01-31 16:05"),
        ("2024/1/31", "2024-01-31"),
        ("31/01/2024 16:05:07", "2024-01-31 16:05:07"),
        ("1/31/24 4:05 PM", "2024-01-31 16:05"),
        ("1/31/2024 12:05 am", "2024-01-31 00:05"),
        ("01.02.2024", "2024-02-01"),
        ("01.02.99", "1999-02-01"),
        ("31-JAN-24", "2024-01-31"),
        ("Wednesday, January 31st, 2024", "2024-01-31"),
        ("Jan 2024", "2024-01-01"),
        ("2024-01", "2024-01-01"),
        ("2024-01-31T16:05:00.25Z", "2024-01-31 16:05:00.25+00:00"),
        ("2024-01-31 16:05+02:00", "2024-01-31 16:05+02:00"),
    ],
)
def test_dates(written, meant):
    assert column_of(written, written).table["v"].tolist() == [pd.Timestamp(meant)] * 2


def test_dates_across_a_change_of_clocks_keep_their_distance():
    dates = column_of("2024-03-31T01:30+01:00", "2024-03-31T03:30+02:00").table["v"]
    assert dates.diff().iloc[1] == pd.Timedelta(hours=1)


@pytest.mark.parametrize("number", ["45322", "20240131"])
def test_numbers_are_dates_only_under_a_name_that_says_so(number):
    assert column_of(number, name="InvoiceDate").table.iloc[0, 1] == pd.Timestamp("2024-01-31")
    assert column_of(number, name="update").table.iloc[0, 1] == int(number)


def test_dates_that_may_be_either_way_stay_text_until_answered():
    reading = column_of("01/02/2024", "03/04/2024")
    (question,) = reading.findings.questions
    assert question.choices == {"day-first": "1 February 2024", "month-first": "2 January 2024"}
    assert reading.table["v"].iloc[0] == "01/02/2024"
    assert not reading.unsettled
    answered = reading.again(ReadOptions(dates="day-first"))
    assert answered.table["v"].iloc[0] == pd.Timestamp("2024-02-01")


def test_one_late_date_settles_the_order_for_every_column():
    rows = ["01/02/2024,03/04/2024,1"] * 2000 + ["01/02/2024,13/04/2024,1"]
    table = read_table("\n".join(["a,b,c", *rows]).encode())
    assert table["a"].iloc[0] == pd.Timestamp("2024-02-01")


def test_an_impossible_date_is_listed():
    reading = column_of(*["2024-02-28"] * 9, "2024-02-30")
    assert reading.findings.strays[0].cells == {11: "2024-02-30"}


@pytest.mark.parametrize(
    "cells", [["18:00", "9:30"], ["18.00.00", "09.30.00"], ["6:00 PM", "9:30 AM"]]
)
def test_times_of_day(cells):
    assert [*map(str, column_of(*cells).table["v"])] == ["18:00:00", "09:30:00"]


def test_texts_that_look_the_same_are_the_same():
    cells = ["caf\u00e9 noir", "cafe\u0301 noir", " caf\u00e9\u00a0noir\0"]
    assert column_of(*cells).table["v"].nunique() == 1


CODES = {
    "long ids of two lengths": [str(10**18 - 5 + at) for at in range(10)],
    "long ids with gaps": ["1008877665544332211", "", "1008877665544332212", "17"],
    "signed hashes": ["-1008877665544332211", "1008877665544332212"],
    "cards": ["9007199254740993", "4111111111111111"],
    "one leading zero": [*map(str, range(1, 400, 3)), "0123"],
    "padded to two": ["01", "02", "11"],
    "an E": ["12E3", "45E1", "1234"],
    "a letter": [*map(str, range(536300, 536340)), "C536379", "C536383"],
    "zeros and a word": ["0123", "456", "7890", "11", "12", "none yet"],
}


@pytest.mark.parametrize("what", CODES)
def test_codes_come_back_as_typed(what):
    reading = column_of(*CODES[what])
    assert reading.table["v"].fillna("").tolist() == CODES[what]
    assert reading.notices == ["v was kept as text, since its digits look like codes."]


@pytest.mark.parametrize(
    "cells",
    [["0012.50", "0130"], ["-0012", "0130"], ["1E3", "1e6", "20"], ["12E3", "1.5E3"], ["05", "7"]],
)
def test_amounts_that_resemble_codes_are_numbers(cells):
    assert column_of(*cells).table["v"].tolist() == [*map(float, cells)]


@pytest.mark.parametrize(("usual", "odd"), [("80331", "01067"), ("7", "1008877665544332211")])
def test_one_code_in_a_large_file_is_not_missed(usual, odd, monkeypatch):
    monkeypatch.setattr(plain, "LARGE", 0)
    assert column_of(*[usual] * 30_001, odd, *[usual] * 9000).table["v"].iloc[30_001] == odd


def test_codes_are_numbers_if_asked_for():
    assert column_of("0123", "12E3", number_columns=["v"]).table["v"].tolist() == [123, 12000]


def test_a_text_formula_may_hold_the_separator_or_a_code():
    table = read(b'a,b\n="1,200.50",="0012"\n="3.00",="0470"\n').table
    assert table.to_dict("list") == {"a": [1200.5, 3], "b": ["0012", "0470"]}


def test_a_missing_code_is_found_in_columns_of_few_values_and_says_where_it_stays():
    rows = np.arange(40)
    table = pd.DataFrame({"temp": rows / 2, "flag": rows % 2, "on": 1, "debt": -50 * rows})
    table.loc[[3, 7]] = -999
    (code,) = likely_missing_codes(table)
    assert code.columns == ("temp", "flag", "on")
    assert "In debt it is like the other values" in code.suspicion(table)
    assert likely_missing_codes(table[["flag"]])
    assert not likely_missing_codes(pd.DataFrame({"fee": [0, 99] * 9}))
