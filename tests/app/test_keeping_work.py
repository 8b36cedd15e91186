"""No work is lost between tabs, reloads and cancelled searches, and none lingers or leaks."""

import io
import re
import threading

import pandas as pd
import pytest
from playwright.sync_api import expect

from cplcore import DependencyExtractor
from cplcore.progress import Progress
from cplcore.review.file import dumps, loads
from cplcore.review.merging import merge_text
from cplcore.review.store import Store
from pages.components import keeping

UNCLEAR = b"Prices in March\na;b\n" + b"".join(
    b"%d.%d;%d.%d\n" % (row % 9 + 1, 964 - 7 * row, row % 7 + 1, 120 + 13 * row)
    for row in range(40)
)


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("CPL_WORK_DIR", str(tmp_path))
    return Store.configured()


@pytest.fixture
def csv(bills):
    return bills(300).assign(client="Ms Withheld").to_csv(index=False).encode()


@pytest.fixture
def auditor(visitor, csv):
    return upload(visitor, "t.csv", csv).open("equations").press("Review").open("review")


def upload(visitor, name, content):
    return visitor.open("start").set("file_uploader", "Upload", (name, content, "text/plain"))


def work_id(visitor):
    return visitor.at.session_state["work"]


def delete(visitor):
    return visitor.open("review").set("checkbox", "I want to delete", True).press("Delete")


def status(visitor):
    [label] = (it.proto.popover.label for it in visitor.at.get("popover") if it.key == "saved")
    return label


@pytest.mark.parametrize(
    ("base", "saved", "typed", "merged"),
    [
        ("old", "old", "new", "new"),
        ("old", "old", "", ""),
        ("", "one", "two", "one|two"),
        ("", "same", "same", "same"),
        ("old", "old one", "old two", "old one|two"),
        ("old", "one", "old two", "one|old two"),
        ("old", "old one", "", "old one"),
        ("old", "", "old two", "old two"),
    ],
)
def test_what_each_tab_added_to_a_text_is_kept(base, saved, typed, merged):
    assert merge_text(base, saved, typed, "|") == merged


@pytest.mark.parametrize("length", [1, 4000])
def test_two_tabs_notes_on_one_rule_are_both_kept(auditor, visit, store, length):
    other = visit(work=work_id(auditor)).open("review")
    auditor.set("text_area", "Note", "a" * length)
    assert "holds both texts" in other.set("text_area", "Note", "b" * length).text
    both = f"{'a' * length}\n{'b' * length}"
    assert [tab.settle().widget("text_area", "Note").value for tab in (auditor, other)] == [
        both
    ] * 2
    assert store.analysis(work_id(auditor)).rule(1).note == both


def test_a_note_reaches_a_rule_that_another_tab_has_found_again(auditor, visit):
    visit(work=work_id(auditor)).open("equations").set("number_input", "Seed", 5)
    auditor.set("text_area", "Note", "Seen")
    [noted] = (rule for rule in auditor.review.rules if rule.note == "Seen")
    assert (str(noted), noted.id > 1) == ("total = fare + tip + 3.3", True)


def test_a_condition_does_not_replace_another_tabs_unseen(auditor, visit):
    other = visit(work=work_id(auditor)).open("review")
    auditor.set("text_input", "Applies only", "kind = city")
    assert "not applied: fare > 1" in other.set("text_input", "Applies only", "fare > 1").text
    assert str(other.review.rules[0]).endswith("where kind = city")


def test_the_toolbar_says_when_a_note_is_not_on_disk(auditor, monkeypatch):
    assert status(auditor) == "Saved"
    monkeypatch.setenv("CPL_WORK_MB", "0")
    assert status(auditor.set("text_area", "Note", "Seen")) == "Not saved"
    monkeypatch.delenv("CPL_WORK_MB")
    assert status(auditor.set("text_area", "Note", "Seen twice")) == "Saved"


def test_a_search_from_the_start_page_can_be_cancelled_and_started_again(auditor, monkeypatch):
    def endless(*_, progress, **__):
        while True:
            Progress(progress)(0.5, "Searching")
            threading.Event().wait(0.01)

    earlier = auditor.open("equations").equations
    auditor.open("start").set("multiselect", "Columns to use", ["fare", "miles"])
    with monkeypatch.context() as patch:
        patch.setattr(DependencyExtractor, "fit", endless)
        auditor.widget("button", "Find equations").click().run()
        auditor.at.switch_page("../../pages/equations.py").run()
        assert "Cancelled. This is the earlier result" in auditor.press("Cancel").text
    assert auditor.equations == earlier != []
    assert "Cancelled" not in auditor.open("start").press("Find equations").open("equations").text
    assert auditor.equations != earlier


def test_no_download_holds_an_ignored_column(visitor, bills, monkeypatch):
    def offer(label, table_name, ending, make, **_):
        content = make()
        files[page, ending] = content.encode() if isinstance(content, str) else content

    table = bills(300).assign(client="Ms Withheld", salary=[*range(4000, 4299), "Withheld sum"])
    content = table.to_csv(index=False).encode()
    recipe = upload(visitor, "t.csv", content).data.recipe
    recipe = recipe.with_role("client", "ignore").with_role("salary", "ignore")
    visitor.open("prepare").set("file_uploader", "", ("r.json", recipe.to_json().encode(), "a/b"))
    files = {}
    monkeypatch.setattr(keeping, "button", offer)
    for page in ("kernel", "kplans", "equations", "review"):
        visitor.open(page)
    visitor.at.session_state["review-tab"] = "Fix cells"
    visitor.settle().at.session_state["review-tab"] = "Check a new file"
    visitor.settle().widget("file_uploader", "A file").set_value(("new.csv", content, "text/csv"))
    visitor.at.session_state["review-tab"] = "Check a new file"
    visitor.settle().at.session_state["review-tab"] = "Export"
    visitor.settle()
    assert {"-groups.csv", "-misfits.csv", "-checked.csv", "-report.html"} < {e for _, e in files}
    assert [name for name, content in files.items() if b"Withheld" in content] == []
    assert "client" not in pd.read_excel(
        io.BytesIO(files["review", "-rows.xlsx"]), engine="openpyxl"
    )
    assert list(loads(files["review", "-with-table.cpl"])[1].table) == list(bills(300))


@pytest.mark.parametrize("again", ["table", "analysis", "analysis with a part of the table"])
def test_delete_removes_every_copy_of_the_upload_and_no_one_elses(
    auditor, visit, store, csv, again
):
    stranger, first = work_id(upload(visit(), "t.csv", csv)), work_id(auditor)
    review = auditor.set("text_area", "Note", "Seen").review
    review = review.prepared_as(review.analysis.recipe.with_role("client", "ignore"))
    table = review.reading.table if "part" in again else None
    upload(
        auditor, *(("t.csv", csv) if again == "table" else ("t.cpl", dumps(review.analysis, table)))
    )
    assert work_id(auditor.settle()) != first
    reloaded = visit(work=work_id(auditor))
    assert "1 other piece of work on this table" in reloaded.open("review").text
    delete(reloaded)
    assert [folder.name for folder in store.root.iterdir()] == [stranger]
    assert "No work is saved" in visit(work=first).text


def test_delete_spares_the_work_on_another_table(auditor, store, bills):
    first = work_id(auditor)
    delete(upload(auditor, "t.csv", bills(300, seed=1).to_csv(index=False).encode()))
    assert [folder.name for folder in store.root.iterdir()] == [first]


@pytest.mark.parametrize(("choice", "first"), [(0, 1.964), (1, 1964)])
def test_a_reload_keeps_an_open_question_and_then_its_answer(visitor, visit, choice, first):
    id = work_id(upload(visitor, "t.csv", UNCLEAR))
    reloaded = visit(work=id)
    assert "Line 1 was set aside" in reloaded.text
    assert reloaded.widget("button", "Find equations").disabled
    assert "Say which is right first" in reloaded.open("equations").text
    assert not reloaded.at.session_state["jobs"]
    answers = [it for it in reloaded.open("start").at.button if it.label.startswith("It means")]
    sorted(answers, key=lambda it: it.key, reverse=True)[choice].click()
    for tab in (reloaded.settle(), visitor.settle(), visit(work=id)):
        assert not tab.widget("button", "Find equations").disabled
        assert tab.data.reading.table["a"].iloc[0] == first


def test_a_reload_keeps_the_sheet_picker_and_the_options(visitor, visit, bills):
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        bills(60).to_excel(writer, sheet_name="March", index=False)
        bills(40).to_excel(writer, sheet_name="April", index=False)
    id = work_id(upload(visitor, "t.xlsx", book.getvalue()).set("selectbox", "Sheet", "April"))
    reloaded = visit(work=id)
    reloaded.widget("number_input", "Last line").set_value(31)
    assert len(reloaded.press("Read again").data.reading.table) == 30
    reloaded = visit(work=id)
    assert reloaded.widget("number_input", "Last line").value == 31
    assert len(reloaded.set("selectbox", "Sheet", "March").data.reading.table) == 60


def test_saved_is_not_said_over_text_that_only_the_browser_has(page):
    saved, unsaved = (
        page.get_by_role("button", name=n) for n in (re.compile("Saved"), "Not saved")
    )
    page.goto("/equations?example=three_lines")
    page.get_by_role("button", name="Review").click()
    note = page.get_by_role("textbox", name="Note")
    note.fill("Seen in the tariff")
    expect(unsaved).to_be_visible()
    expect(saved).to_be_hidden()
    note.press("Control+Enter")
    page.locator("p", has_text="Seen in the tariff").wait_for()
    expect(saved).to_be_visible()
    expect(unsaved).to_be_hidden()
    page.get_by_role("textbox", name="Applies only where").fill("nonsense")
    note.click()
    page.get_by_text("This is not saved").wait_for()
    expect(saved).to_be_hidden()


def test_opening_someone_elses_work_on_the_same_table_does_not_put_it_at_risk(
    auditor, visit, store, csv
):
    stranger = work_id(upload(visit(), "t.csv", csv))
    own = work_id(auditor)
    auditor.at.query_params["work"] = stranger
    assert work_id(auditor.settle()) == stranger
    assert store.copies(own) == {own}
