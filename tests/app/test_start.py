import pandas as pd

from cplcore.tables import EXAMPLES


def test_an_example_opens_with_its_question_and_a_preview(visitor):
    visitor.press("**Freight invoices**")
    assert EXAMPLES["invoices"].question in visitor.text
    assert "weight_kg" in visitor.at.dataframe[-1].value


def test_columns_and_the_column_to_explain_go_to_the_recipe_and_are_kept(visitor):
    visitor.load_example("invoices").open("start")
    visitor.set("multiselect", "Columns to use", ["weight_kg", "total"])
    visitor.set("selectbox", "Column to explain", "weight_kg")
    visitor.press("Find equations")
    assert visitor.equations[0].startswith("weight_kg = ")
    visitor.open("start")
    assert visitor.widget("multiselect", "Columns to use").value == ["weight_kg", "total"]
    assert visitor.widget("selectbox", "Column to explain").value == "weight_kg"


def test_a_table_without_numbers_is_told_what_is_needed(visitor):
    visitor.load_table(pd.DataFrame({"name": ["ash", "elm"], "kind": ["tree", "tree"]}))
    assert "need columns of numbers" in visitor.open("start").text
    assert visitor.widget("button", "Find equations").disabled


def test_a_file_that_cannot_be_read_leaves_the_loaded_table(visitor):
    visitor.load_example("invoices").open("start")
    visitor.at.file_uploader[0].upload("empty.csv", b"")
    assert "empty" in visitor.settle().text
    assert visitor.data.title == "Freight invoices"


def test_another_example_replaces_the_table_and_its_results(visitor):
    visitor.load_example("three_lines").open("equations").open("start").press("Three planes")
    assert visitor.data.title == "Three planes"
    assert not visitor.at.session_state["jobs"]


def test_a_windows_file_stays_loaded_when_a_widget_changes(visitor):
    rows = "".join(f"{dose}.5,{2 * dose + 1}\r\n" for dose in range(20))
    visitor.at.file_uploader[0].upload("doses.csv", f"dose µg,level\r\n{rows}".encode("cp1252"))
    visitor.settle().set("selectbox", "Column to explain", "level")
    assert visitor.data.prepared.columns == ["dose µg", "level"]
