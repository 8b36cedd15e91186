"""Taking a file on the start page, and preparing it on the Prepare page."""

import io

import numpy as np
import pandas as pd
import pytest

from cplcore.figures.columns import distribution
from cplcore.tables import Recipe, read_table

AMBIGUOUS = b"a;b\n1,234;1\n5,678;2\n"
TOTALLED = b"Sales\nitem,net,tax\npen,10.5,2.1\nink,20,4\npad,7.5,1.5\nTotal,38,7.6\n"


def upload(visitor, content, label="Upload a table", name="file.csv"):
    visitor.widget("file_uploader", label).set_value((name, content, "text/plain"))
    return visitor.settle()


def test_a_windows_file_stays_loaded_through_a_widget_change(visitor):
    upload(visitor, "size µm;b\r\n1,5;2\r\n2,5;3\r\n".encode("cp1252"))
    visitor.set("selectbox", "Column to explain", "size µm")
    assert visitor.data.prepared.target == "size µm"


def test_what_was_set_aside_is_shown_and_can_be_kept(visitor):
    upload(visitor, TOTALLED)
    assert "Line 6 was set aside as a total" in visitor.text
    visitor.widget("checkbox", "Keep rows that total").check()
    visitor.press("Read again")
    assert len(visitor.data.prepared.table) == 4


def test_an_ambiguous_file_holds_the_search_back_until_it_is_answered(visitor):
    upload(visitor, AMBIGUOUS)
    assert visitor.widget("button", "Find equations").disabled
    visitor.press("It means 1.234")
    assert visitor.data.prepared.table["a"].tolist() == [1.234, 5.678]
    assert not visitor.widget("button", "Find equations").disabled


def test_a_bad_file_leaves_the_table_and_can_be_tried_another_way(visitor):
    upload(upload(visitor, TOTALLED), b"a,b,c\n1,2,3\n4,5,6\n7,8", name="cut.csv")
    assert "cut.csv was not loaded. The file is cut off" in visitor.text
    assert visitor.data.title == "file.csv"
    next(each for each in visitor.at.number_input if "Last line" in each.label).set_value(3)
    next(each for each in visitor.at.button if each.label == "Read again").click()
    assert visitor.settle().data.title == "cut.csv"
    assert "not loaded" not in visitor.text


def test_pasted_cells_are_cells_even_if_they_spell_a_path(visitor):
    visitor.widget("text_area", "Cells copied").set_value("a\tb\n1,5\t2\n3\t4")
    assert visitor.press("Use these cells").data.prepared.table["a"].tolist() == [1.5, 3]
    visitor.widget("text_area", "Cells copied").set_value("data/invoices.csv")
    assert "no rows" in visitor.press("Use these cells").text


def test_the_sheet_can_be_picked(visitor):
    with pd.ExcelWriter(file := io.BytesIO()) as book:
        pd.DataFrame({"a": [1, 5], "b": [2, 3]}).to_excel(book, sheet_name="one", index=False)
        pd.DataFrame({"c": [1, 5], "d": [2, 3]}).to_excel(book, sheet_name="two", index=False)
    upload(visitor, file.getvalue()).set("selectbox", "Sheet", "two")
    assert visitor.data.prepared.columns == ["c", "d"]


def test_one_click_applies_a_likely_missing_code_and_another_undoes_it(visitor):
    table = pd.DataFrame(np.random.default_rng(0).uniform(0, 9, (100, 2)), columns=["a", "b"])
    table.iloc[::25] = -200
    visitor.load_table(table).settle().press("Treat -200 as missing")
    assert visitor.data.prepared.table.isna().sum().tolist() == [4, 4]
    visitor.open("prepare").press("` -200 is a gap")
    assert not visitor.data.prepared.table.isna().any().any()


def test_without_a_table_the_page_offers_one(visitor):
    assert "No table is loaded" in visitor.open("prepare").text


def test_filters_and_new_columns(visitor):
    visitor.load_example("invoices").open("prepare").set("selectbox", "Keep rows by", "service")
    visitor.set("multiselect", "Any of", ["express"]).press("Add filter")
    visitor.set("selectbox", "Keep rows by", "weight_kg").set("number_input", "From", 100.0)
    visitor.press("Add filter").set("selectbox", "New column", "ratio")
    visitor.set("selectbox", "Of", "total").set("selectbox", "Divided by", "weight_kg")
    prepared = visitor.press("Add column").data.prepared
    expected = visitor.data.reading.table.query("service == 'express' and weight_kg >= 100")
    assert prepared.X["(total/weight_kg)"].equals(expected["total"] / expected["weight_kg"])

    visitor.set("selectbox", "Keep rows by", "total").set("number_input", "From", 1e6)
    visitor.press("Add filter")
    assert "No row is left" in visitor.text
    assert visitor.data.prepared is prepared


def test_a_saved_recipe_is_applied_and_its_logarithms_can_be_removed(visitor):
    saved = Recipe({"total": "use", "parcels": "use"}, power_laws=True).to_json().encode()
    upload(visitor.load_example("invoices").open("prepare"), saved, "Apply a saved", "logs.json")
    assert "log(total)" in visitor.data.prepared.columns
    assert "log(total)" not in visitor.press("Remove the").data.prepared.columns
    saved = Recipe({"total": "explain", "parcels": "use"}).to_json().encode()
    upload(visitor, saved, "Apply a saved recipe", "recipe.json")
    assert visitor.data.prepared.columns == ["parcels", "total"]


def test_roles_are_edited_in_the_overview(page):
    def set_role(row, role):
        editor = page.get_by_test_id("stDataFrame").first
        option = page.get_by_role("option", name=role, exact=True)
        for _ in range(20):  # the grid is a canvas, which drops clicks while it redraws
            editor.click(position={"x": 220, "y": 50 + 35 * row})
            page.wait_for_timeout(400)
            if option.is_visible():
                break
        option.click(timeout=1000)

    page.goto("/prepare")
    page.get_by_role("button", name="Freight invoices").click()
    page.get_by_text("will use 4 columns").wait_for()
    page.get_by_text("The prepared table").wait_for()
    set_role(5, "ignore")
    page.get_by_text("will use 3 columns").wait_for()
    set_role(4, "use")
    assert "'depot' holds text" in page.get_by_role("alert").filter(has_text="depot").inner_text()


@pytest.mark.parametrize("name", ["n", "day", "at", "word", "none"])
def test_any_column_has_a_distribution(name):
    table = read_table(b"n,day,at,word,none\n1,2025-01-31,8:00,<b>x</b>,\n5,2025-02-01,9:30,y,\n")
    chart = distribution(table[name])
    assert sum(chart.data[0].y) == table[name].count()
    assert "<b>" not in str(chart.layout.xaxis.ticktext)
