"""The Review page, and the work that outlasts a session."""

from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

import pytest

from cplcore.review.file import dumps
from cplcore.review.store import Store
from cplcore.tables import ReadOptions, Recipe

DAY, SUBURB = "total = fare + tip + 3.3", "total = fare + tip + 0.8"


@pytest.fixture
def auditor(visitor, bills):
    return visitor.load_table(bills(600)).open("equations").press("Review").open("review")


def work_id(visitor):
    return visitor.at.session_state["work"]


def judge(visitor, id, verdict):
    return visitor.set("button_group", f"Verdict on equation {id}", verdict)


def tab(visitor, label):
    visitor.at.session_state["review-tab"] = label
    return visitor.settle()


def delete(visitor):
    visitor.set("checkbox", "I want to delete", True).press("Delete")


def tool(visitor, label):
    return visitor.set("button_group", "More", label)


def test_each_equation_says_who_is_in_its_group(auditor):
    assert auditor.equations[:2] == [DAY, SUBURB]
    assert "kind is suburb" in auditor.text


def test_undo_takes_back_one_change_at_a_time(auditor):
    judge(auditor, 2, "accepted").set("text_input", "Name", "Suburb").press("Use the description")
    assert auditor.equations[1] == f"{SUBURB} where kind = suburb"
    rule = auditor.press("Undo").press("Undo").review.analysis.rule(2)
    assert (rule.verdict, rule.name, rule.where) == ("accepted", "", None)
    assert auditor.widget("text_input", "Name").value == ""


def test_a_refused_condition_is_explained_and_stays_to_be_corrected(auditor):
    auditor.set("text_input", "Applies only where", "kind = sububr")
    assert "No row has 'sububr'" in auditor.text
    assert auditor.widget("text_input", "Applies only where").value == "kind = sububr"


def test_a_note_and_a_setting_outlast_a_change_of_page_and_a_new_search(auditor):
    auditor.set("text_area", "Note", "![x](y) <b>seen</b>").open("kplans")
    auditor.set("slider", "Number of groups", 2).open("equations").set("number_input", "Seed", 5)
    assert auditor.open("review").widget("text_area", "Note").value == "![x](y) <b>seen</b>"
    assert "![x](y) <b>seen</b>" in auditor.text
    tool(auditor, "History").press("Go back")
    assert auditor.open("equations").widget("number_input", "Seed").value == 0
    assert [run.settings["random_state"] for run in auditor.review.analysis.runs] == [5, 0]
    assert auditor.open("kplans").widget("slider", "Number of groups").value == 2


def test_the_address_reopens_the_work_and_two_tabs_lose_nothing(auditor, visit):
    judge(auditor, 1, "accepted")
    other = visit(work=work_id(auditor)).open("review")
    judge(other, 2, "rejected")
    judge(auditor, 3, "accepted")
    saved = Store.configured().analysis(work_id(auditor))
    assert [rule.verdict for rule in saved.rules[:3]] == ["accepted", "rejected", "accepted"]
    assert len(other.open("equations").review.analysis.runs) == 1


def test_another_visitor_sees_nothing_and_deleted_work_is_gone(auditor, visit):
    id = work_id(judge(auditor, 1, "accepted"))
    assert "No table is loaded yet" in visit().open("review").text
    delete(auditor)
    assert "No table is loaded yet" in auditor.text
    assert "No work is saved under this link" in visit(work=id).text
    assert "not complete" in visit(work="../x").text


def test_loading_another_table_keeps_the_way_back(auditor):
    judge(auditor, 1, "accepted").open("start").press("Three lines").press("Back to the review")
    assert auditor.review.rules[0].verdict == "accepted"


def test_work_whose_table_made_room_asks_for_it(auditor, visit):
    id = work_id(judge(auditor, 1, "accepted"))
    [table] = (Store.configured().root / id).glob("*.parquet")
    table.unlink()
    later = visit(work=id)
    assert "This analysis needs its table" in later.text
    content = auditor.data.reading.table.to_parquet(index=False)
    later.set("file_uploader", "Upload that table", ("t.parquet", content, "application/parquet"))
    assert (work_id(later), later.review.rules[0].verdict) == (id, "accepted")


def test_a_full_disk_is_told_and_the_page_goes_on(auditor, monkeypatch):
    monkeypatch.setenv("CPL_WORK_MB", "0")
    assert "Your work is not being saved" in judge(auditor, 1, "accepted").text
    assert auditor.review.rules[0].verdict == "accepted"


def test_an_equation_can_be_typed_before_any_search(visitor, bills):
    visitor.load_table(bills(600)).open("review").set("text_input", "An equation", "total = fair")
    assert "Did you mean 'fare'?" in visitor.text
    visitor.set("text_input", "An equation", SUBURB).press("Add as a finding")
    assert (visitor.equations, visitor.review.rules[0].origin) == ([SUBURB], "typed")


def test_a_kernel_run_reopens_to_the_same_clusters(visitor, visit):
    visitor.load_example("two_rings").open("kernel").set("selectbox", "Method", "kmeans")
    visitor.set("number_input", "Number of groups", 4).set("number_input", "Seed", 3)
    later = visit(work=work_id(visitor)).open("kernel")
    first, again = (v.at.session_state["jobs"]["kernel"].job.result for v in (visitor, later))
    assert again.result.labels.tolist() == first.result.labels.tolist()
    assert later.review.analysis == visitor.review.analysis


def test_a_demo_link_opens_a_private_copy_with_the_same_settings(visitor, visit):
    visitor.load_example("three_lines").open("kplans").set("slider", "Number of groups", 2)
    visitor.set("number_input", "Seed", 7)
    [link] = (each.value for each in visitor.at.code if "?example=" in each.value)
    guest = visit(**dict(parse_qsl(urlsplit(link).query))).open("kplans")
    assert guest.widget("number_input", "Seed").value == 7
    assert guest.equations == visitor.equations
    assert work_id(guest) != work_id(visitor)
    assert work_id(visitor) not in link
    assert "no example 'nope'" in visit(example="nope").text


@pytest.mark.parametrize(
    ("label", "words"),
    [("Fix cells", "No rule holds for 20 rows"), ("Export", "cpl check table.cpl")],
)
def test_a_tab_shows_its_answer(auditor, label, words):
    assert words in tab(auditor, label).text


def test_a_new_file_is_checked_or_gets_its_missing_column(auditor, bills):
    def upload(table):
        file = ("april.csv", table.to_csv(index=False).encode(), "text/csv")
        tab(auditor, "Check a new file").widget("file_uploader", "A file").set_value(file)
        return tab(auditor, "Check a new file").text

    april = bills(600, seed=1)
    assert "Passed: 20 of 600 rows" in upload(april)
    assert "Failed: " in upload(april.assign(total=april["total"] + 0.07))
    assert "no column 'total'" in upload(april.drop(columns="total"))
    auditor.widget("button_group", "Task").set_value(1)
    assert "held-out rows, total was off by" in tab(auditor, "Check a new file").text


def test_a_saved_analysis_opens_from_the_start_page(auditor, visit):
    review = judge(auditor, 2, "accepted").review
    content = dumps(review.analysis, review.reading.table)
    other = visit().set("file_uploader", "Upload", ("a.cpl", content[:999], "text/plain"))
    assert "cut off or damaged" in other.text
    other.set("file_uploader", "Upload", ("a.cpl", content, "text/plain"))
    assert other.review.analysis == review.analysis
    assert work_id(other) != work_id(auditor)


def test_work_deleted_in_one_tab_is_not_saved_again_by_another(auditor, visit):
    id = work_id(auditor)
    delete(visit(work=id).open("review"))
    assert "deleted in another tab" in judge(auditor, 1, "accepted").text
    assert Store.configured().stamp(id) is None


def test_a_reading_that_would_break_a_reviewed_equation_is_refused(auditor):
    id, data = work_id(judge(auditor, 1, "accepted")), auditor.data
    again = data.reading.again(ReadOptions(text_columns=("tip",)))
    auditor.at.session_state["data"] = replace(
        data, reading=again, recipe=Recipe.suggest(again.table)
    )
    assert "The table stays as it was" in auditor.settle().text
    assert (work_id(auditor), auditor.review.rules[0].verdict) == (id, "accepted")


def test_the_equations_of_known_groups_share_a_view(visitor):
    visitor.load_example("penguins").open("review")
    tool(visitor, "Known groups")
    for place in range(3):
        [each for each in visitor.at.button if each.label.startswith("Add to")][place].click()
        visitor.settle()
    assert [(rule.view, rule.group) for rule in visitor.review.rules] == [(0, 0), (0, 1), (0, 2)]


@pytest.mark.parametrize("setting", [{"kplans-k": "20"}, {"kplans-restarts": "7"}, {"lam": "nan"}])
def test_a_link_with_a_value_that_no_control_offers_says_so(visit, setting):
    guest = visit(example="three_lines", **setting)
    assert "is not one that the page offers" in guest.text
    assert len(guest.open("kplans").equations) == 3


@pytest.fixture
def payroll(visitor):
    return visitor.load_example("payroll").open("equations")


def test_the_chosen_finding_outlasts_a_change_of_page_and_all_are_accepted_at_once(payroll):
    count = len(payroll.equations)
    assert f"{count} formulas, " in payroll.text
    [*_, last] = (each for each in payroll.at.button if each.label == "Show")
    last.click()
    chosen = payroll.settle().equations[-1]
    assert (
        f"**Look closer** at the finding for ` {chosen.split(' = ')[0]}"
        in payroll.open("review").text
    )
    payroll.press(f"Accept all {count} exact")
    assert [rule.verdict for rule in payroll.review.rules] == ["accepted"] * count


def test_a_repair_is_accepted_typed_or_dismissed_and_is_saved_and_undone(payroll):
    def first(label):
        next(each for each in payroll.at.button if each.label == label).click()
        return tab(payroll, "Fix cells")

    uploaded = payroll.data.reading.table.copy()
    tab(payroll.press("Fix the cells").open("review"), "Fix cells")
    found = payroll.review.suspects.drop_duplicates("entry")
    assert f"{len(found)} suspect cells" in payroll.text
    first("Accept")
    fields = (each for each in first("Dismiss").at.text_input if each.label == "Its right value")
    next(fields).set_value("12.5")
    assert f"{len(found) - 3} suspect cells" in tab(payroll, "Fix cells").text
    saved = Store.configured().analysis(work_id(payroll)).repairs
    assert [each.row for each in saved] == found["row"].tolist()[:3]
    assert [each.value for each in saved] == [found["expected"].iat[0], None, 12.5]
    assert payroll.press("Undo").review.analysis.repairs == saved[:2]
    assert payroll.data.reading.table.equals(uploaded)
