"""Finding the table among the other things that a file holds."""

import pytest

from cplcore import InputError
from cplcore.tables import ReadOptions, read
from cplcore.tables.roles import reasons_to_describe

HEADER = "item,net,tax"
ROWS = ["pen,10.5,2.1", "ink,20,4", "pad,7.5,1.5", "cup,12,2.4", "box,31,6.2"]
NET = [10.5, 20, 7.5, 12, 31]


def reading_of(*lines, **options):
    return read("".join(f"{line}\n" for line in lines).encode(), ReadOptions(**options))


def set_aside(reading):
    return reading.findings.lines_set_aside().index.tolist()


@pytest.mark.parametrize(
    ("lines", "aside"),
    [
        (["Sales", "", HEADER, *ROWS], [1]),
        (["Exported:,2025-01-31", "Rows:,5", "By:,ledger", "", HEADER, *ROWS], [1, 2, 3]),
        (["sep=,", HEADER, *ROWS], [1]),
        (["# made by a script, on a Monday, in May", HEADER, *ROWS], [1]),
        (["```csv", HEADER, *ROWS, "```"], [1, 8]),
        ([",money,money", HEADER, *ROWS], [1]),
        ([HEADER, ",EUR,EUR", *ROWS], [2]),
        ([HEADER, ",-,-", *ROWS], [2]),
        ([HEADER, *ROWS[:2], HEADER, *ROWS[2:]], [4]),
        ([HEADER, *ROWS[:2], "", " ", ",,", *ROWS[2:]], []),
        ([HEADER, *ROWS[:2], "Second quarter", *ROWS[2:]], [4]),
        ([HEADER, *ROWS, "Source: the ledger,,"], [7]),
        ([HEADER, *ROWS, "", "Rows:,5"], [8]),
        ([HEADER, *ROWS, "Total,81,16.2"], [7]),
        ([HEADER, *ROWS, "Total,81,16.2", "Average,16.2,3.24", "* before discounts"], [7, 8, 9]),
        ([HEADER, *ROWS, ",81,16.2"], [7]),
        ([HEADER, *ROWS, ",81,"], [7]),
        ([HEADER, "All goods,81,16.2", *ROWS], [2]),
        ([HEADER, *ROWS[:2], "Total A,30.5,6.1", *ROWS[2:], "Total B,50.5,10.1"], [4, 8]),
        ([HEADER, *ROWS[:2], "odd,1,200,3", *ROWS[2:]], [4]),
        ([HEADER, *ROWS, "", "item,tax,net", "hat,1,5", "cap,2,10"], [8, 9, 10]),
        ([HEADER, *ROWS[:2], "item,tax,net", "hat,1,5"], [4, 5]),
    ],
)
def test_only_rows_of_data_are_kept_and_the_rest_is_reported(lines, aside):
    reading = reading_of(*lines)
    kept = [at for at, line in enumerate(lines, 1) if line in ROWS]
    assert list(reading.table.columns) == ["item", "net", "tax"]
    assert reading.table["net"].tolist() == NET[: len(kept)]
    assert reading.table.index.tolist() == kept
    assert set_aside(reading) == aside


@pytest.mark.parametrize(
    "lines",
    [
        [HEADER, *ROWS, "hat,,"],
        ["a,b,c,d,e,f", *["1,2,3,4,5,6"] * 5, "oops,1,2,,,"],
        [HEADER, "hat,NA,NA", *ROWS],
        [HEADER, *ROWS, "big,81,3"],
        [HEADER, "Total,1,2", *ROWS, "Total,3,4"],
        ["x,y", *(f"{2**k},{3 * 2**k}" for k in range(15))],
        ["x,y", "1,2", "2,4", "3,6"],
        ["x", *map(str, [1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610])],
        ["x,y", *["5,7"] * 40],
        ["x,y", "3,6", "-2,-4", "1,2", "-1,-2", "1,2"],
    ],
)
def test_rows_that_only_resemble_notes_or_totals_are_kept(lines):
    assert len(reading_of(*lines).table) == len(lines) - 1


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        (ROWS, ["column 1", "column 2", "column 3"]),
        (["1,2,3", "4,5,6"], ["column 1", "column 2", "column 3"]),
        (["country,2019,2020", *ROWS], ["country", "2019", "2020"]),
        (["0,1,2", "5.5,2,7", "3,9,1"], ["0", "1", "2"]),
        (["item,2025-01-31,2025-02-28", *ROWS], ["item", "2025-01-31", "2025-02-28"]),
        ([' item ,"net\nprice",net  price', *ROWS], ["item", "net price", "net price (2)"]),
        (["x,x (2),x", *ROWS], ["x", "x (2)", "x (3)"]),
        ([",net,tax", *ROWS], ["column 1", "net", "tax"]),
        (["net,tax", *ROWS], ["column 1", "net", "tax"]),
        (
            ["id,A,,B,", ",lo,hi,lo,hi", "p,1,2,3,9", "q,5,6,7,8"],
            ["id", "A lo", "A hi", "B lo", "B hi"],
        ),
        (["name,town", "Ann,Oslo", "Bo,Rome"], ["name", "town"]),
        (["# made by a script", "# x y", "1.5 2", "3 7", "4 1"], ["x", "y"]),
        (["Readings of the second probe", "x y", "1.5 2", "3 7", "4 1"], ["x", "y"]),
        (["price", "1.5", "2.5"], ["price"]),
    ],
)
def test_column_names(lines, names):
    assert list(reading_of(*lines).table.columns) == names


def test_rows_keep_their_line_past_cells_of_several_lines():
    table = reading_of(HEADER, '"two\r\nlines",1,2', "", *ROWS[:2]).table
    assert table.index.tolist() == [2, 5, 6]
    assert table["item"].iloc[0] == "two\r\nlines"


def test_a_column_called_line_can_still_be_sorted_by():
    assert reading_of("line,y", "9,1", "4,2").table.sort_values("line").index.tolist() == [3, 2]


def test_columns_lined_up_with_spaces():
    reading = reading_of(
        "   x     y  name", ' 1.5   20.\t"a b"', "10.5     ?  c", "   7  d", "2 3 e"
    )
    assert reading.table["x"].tolist() == [1.5, 10.5, 2]
    assert reading.table["name"].tolist() == ["a b", "c", "e"]
    assert set_aside(reading) == [4]


def test_quotes_after_a_space():
    table = reading_of('"a", "b"', '1, "x, y"', '2, "z"').table
    assert table.to_dict("list") == {"a": [1, 2], "b": ["x, y", "z"]}


def test_short_rows_get_gaps_and_a_notice():
    reading = reading_of(HEADER, "hat,3", *ROWS)
    assert reading.table["tax"].isna().tolist() == [True, *[False] * 5]
    assert "line 2" in reading.notices[0]


def test_unquoted_decimal_commas_are_refused():
    with pytest.raises(InputError, match="more cells"):
        reading_of("a,b", "1,5,2,5", "3,5,4,5", "6,5,7,5")


def test_names_with_spaces_in_a_space_separated_file_are_refused():
    with pytest.raises(InputError, match="3 names for 2 columns"):
        reading_of("unit price qty", "1.5 2", "3 7", "4 1")


@pytest.mark.parametrize(
    ("lines", "unread"),
    [
        ([HEADER, '"hat,1,2', *ROWS[:2], 'cap",3,4', *ROWS], 4),
        ([HEADER, *ROWS, 'hat,1,"2', *ROWS, '"cap",3,4', *ROWS], 7),
        ([HEADER, *ROWS * 3, *(row.replace(",", ";") for row in ROWS)], 5),
        ([HEADER, *ROWS, "hat\t1\t2", "cap 3 4", *ROWS], 2),
        ([HEADER, *ROWS, "odd,1,200,3", *ROWS], 1),
        ([HEADER, *ROWS, "hat;1,5;0,3", "hat;cap,1,2", *ROWS], 1),
        ([HEADER, *ROWS, "item,tax,net", *ROWS], 6),
        ([ROWS[0], HEADER, *ROWS], 1),
        (["Sales 2025", "Rows:,5", "# pen,1,2", HEADER, ",EUR,EUR", *ROWS, HEADER, *ROWS], 0),
        ([HEADER, *ROWS, "Total,81,16.2", "Source: 2024 and 2025", "Page 1 of 2"], 0),
        ([HEADER, '"12 Main St, Flat 2,\nLeeds, West Yorkshire, UK",1,2', *ROWS], 0),
    ],
)
def test_lines_that_may_be_rows_are_counted_apart_from_titles_and_notes(lines, unread):
    reading = reading_of(*lines)
    aside = reading.findings.set_aside
    assert sum(each.count for each in aside if each.may_be_data) == unread
    assert sum(each.count for each in aside) + len(reading.table) == len(lines) - 1


def test_positions_count_blank_columns_and_cells_past_the_table():
    reading = reading_of(",a,,b", *[",1,,2", ",3,,5"] * 3, ",1,,2,,see me", ",4,,7")
    assert (reading.positions, reading.first_free_column) == ({"a": 1, "b": 3}, 6)


def test_each_choice_can_be_overridden():
    lines = ["Sales", HEADER, *ROWS, "Total,81,16.2"]
    assert reading_of(*lines, keep_totals=True).table["net"].tolist() == [*NET, 81]
    assert reading_of(*lines, first_line=4, last_line=5).table["net"].tolist() == NET[1:3]
    assert list(reading_of(*lines, header=3).table.columns) == ["pen", "10.5", "2.1"]
    assert len(reading_of("2019,2020", "3,4", header=0).table) == 2
    assert reading_of("a:b", "1:2", separator=":").table["b"].tolist() == [2]


def test_the_choices_that_were_made_read_the_file_the_same_way():
    reading = reading_of("Sales", HEADER, ",EUR,EUR", *ROWS, "Total,81,16.2")
    assert reading.again(reading.used).table.equals(reading.table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header": 40}, "no rows"),
        ({"header": 3, "first_line": 2}, "order"),
        ({"separator": "ab"}, "one plain character"),
        ({"encoding": "klingon"}, "no text encoding"),
        ({"text_columns": ["nope"]}, "no column"),
    ],
)
def test_options_that_cannot_be_met(options, message):
    with pytest.raises(InputError, match=message):
        reading_of(HEADER, *ROWS, **options)


GROUPS = [[10.5, 20, 7.25], [12, 31.4], [8.1], [3.2, 44, 17.75, 6]]


@pytest.mark.parametrize(
    "total",
    [
        ",,{sum},{count}",
        ",,{sum},",
        "Zwischensumme,,{sum},{count}",
        "2025-01-31,Zwischensumme,{sum},{count}",
        "2025-01-31,Välisumma {count},{sum},{count}",
    ],
)
def test_subtotals_are_told_by_their_sums(total):
    lines = ["day,item,net,n"]
    for group in GROUPS:
        lines += [f"2025-01-31,pen,{net},1" for net in group]
        lines.append(total.format(sum=round(sum(group), 2), count=len(group)))
    reading = reading_of(*lines)
    assert reading.table["net"].tolist() == [net for group in GROUPS for net in group]
    assert reading.table["day"].dtype.kind == "M"
    assert set_aside(reading) == [5, 8, 10, 15]
    assert len(reading.notices) == 1


def test_subtotals_past_a_wrong_one_are_still_found():
    group = ["pen,10.5", "ink,20.25", "pad,7"]
    lines = [*group, ",37.75", *group, ",73.75", *group, ",37.75", *group, ",37.75"]
    assert set_aside(reading_of("item,net", *lines)) == [5, 13, 17]


@pytest.mark.parametrize("codes", [["x", "y", "z", 3] * 9, ["x", 1, 2] * 9, [*"abcde", *range(9)]])
def test_a_table_of_text_loses_no_rows_as_units(codes):
    lines = [f"n{at},Oslo,{code}" for at, code in enumerate(codes)]
    assert len(reading_of("name,town,code", *lines).table) == len(codes)


def test_the_row_labels_of_a_subset_saved_by_r():
    table = reading_of('"x" "y"', '"7" 1.5 2', '"3" 4 NA', '"12" 2.5 9').table
    assert table["x"].tolist() == [1.5, 4, 2.5]
    assert list(reasons_to_describe(table)) == ["column 1"]


@pytest.mark.parametrize(
    "last",
    [
        "2019-03-17 00:09:21,2019-03-17 00:21:07,Zoe Quist,4",
        "Zoe Quist,Upper East Side of the town,2019-03-17,4",
        "17 Mar 2019,INV-0042,Zoe Quist,4",
    ],
)
def test_a_cut_anywhere_before_the_last_cell_is_refused(last):
    other = last.replace("Zoe Quist", "Ann Lee").replace("17", "26")
    start = "a,b,c,d\n" + f"{other}\n" * 5
    for end in range(1, last.rindex(",") + 1):
        with pytest.raises(InputError, match=r"cut off.*line 7"):
            read((start + last[:end]).encode())


@pytest.mark.parametrize("note", ["Source: the ledger", "Printed by SAP", "END", "\nthanks"])
def test_a_footnote_with_no_line_end_is_not_a_cut(note):
    assert read("\n".join([HEADER, *ROWS, note]).encode()).table["net"].tolist() == NET
