"""A check accounts for every finding and every line: in memory, streamed, and on Dask."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cplcore import DependencyExtractor, InputError, Review
from cplcore.cli import main
from cplcore.review import Checker, save
from cplcore.review.large import partitioned
from cplcore.tables import blocks

RATES = {"food": 0.07, "standard": 0.19, "luxury": 0.25}


def sales(rows=1000, seed=0):
    rng = np.random.default_rng(seed)
    kind, net = rng.choice(list(RATES), rows, p=[0.5, 0.3, 0.2]), rng.lognormal(4, 1, rows).round(2)
    vat = (net * pd.Series(kind).map(RATES)).round(2)
    return pd.DataFrame({"kind": kind, "net": net, "vat": vat, "gross": (net + vat).round(2)})


def typed(table, conditioned=False):
    review = Review.of(table)
    for place, (kind, rate) in enumerate(RATES.items()):
        where = f" where kind = {kind}" * conditioned
        review = review.with_typed(f"vat = {rate}*net{where}", 0 if place else None)
    return review.with_typed("gross = net + vat")


@pytest.fixture(params=[[], ["--stream"]], ids=["whole", "streamed"])
def check(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 6000)

    def run(review, content, *options):
        save("a.cpl", review.analysis)
        is_text = isinstance(content, str)
        Path("new.csv").write_text(content if is_text else content.to_csv(index=False))
        arguments = ["check", "a.cpl", "new.csv", "--json", *request.param, *options]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        found = json.loads(result.stdout)
        assert result.exit_code == (0 if found["passed"] else 3)
        return found

    return run


def test_every_finding_that_was_searched_for_is_checked(check):
    review = Review.of(sales(2000)).searched(DependencyExtractor(random_state=0))
    assert check(review, sales(seed=1))["passed"]
    found = check(review, sales(seed=1).eval("gross = gross + 100"), "--output", "out.csv")
    assert len(found["findings"]) == len(review.analysis.views) > 1
    assert (found["passed"], found["misfits"]) == (False, 1000)
    assert set(pd.read_csv("out.csv")["flag"]) <= {"misfit", "exception"}


def blanked(table):
    return table.assign(gross=table["gross"].mask(table.index < 481))


def on_the_cheapest_tariff(table):
    return table.eval("vat = net * 0.07").round(2).eval("gross = net + vat").round(2)


def misspelt(table):
    wrong = table.index.isin(table.index[table["kind"] == "standard"][:250])
    table = table.assign(kind=table["kind"].mask(wrong, "Standard"), vat=table["vat"] + wrong)
    return table.eval("gross = net + vat").round(2)


def parts(table, joint, **options):
    return table[:100].to_csv(index=False) + joint + table[100:600].to_csv(index=False, **options)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (blanked, "481 of 1,000 rows lack a value"),
        (lambda t: blanked(t).fillna({"gross": 0}).replace({"gross": {0: "#REF!"}}), "481 of"),
        (lambda t: t.assign(net=0, vat=0, gross=0), "all 0"),
        (on_the_cheapest_tariff, "next to none"),
        (lambda t: parts(t, "", sep=";", header=False), "500 of 600 lines were not read"),
        (
            lambda t: (
                parts(t.assign(a=1), "\n").replace(",a\n", "\n", 1).replace(",1\n", "\n", 100)
            ),
            "were not read",
        ),
    ],
    ids=["blank", "#REF!", "zeros", "cheapest", "separator", "second header"],
)
def test_a_file_that_shows_nothing_does_not_pass(check, spoil, cause):
    found = check(typed(sales()), spoil(sales(seed=1)))
    assert cause in " ".join(found["failures"])


def test_rows_swallowed_by_a_stray_quote_are_not_passed(tmp_path):
    save(tmp_path / "a.cpl", typed(sales()).analysis)
    lines = sales(600, 1).to_csv(index=False).splitlines()
    lines[100] = f'"{lines[100]}'
    for last in (lines[-1], lines[-1].replace(",", '",', 1)):
        (tmp_path / "new.csv").write_text("\n".join([*lines[:-1], last, ""]))
        for stream in ([], ["--stream"]):
            arguments = ["check", str(tmp_path / "a.cpl"), str(tmp_path / "new.csv"), *stream]
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert result.exit_code != 0 or "Of 600 rows, 600 fit" in result.stdout


def test_a_second_sheet_of_the_same_layout_is_counted_unless_one_was_chosen(tmp_path):
    save(tmp_path / "a.cpl", typed(sales()).analysis)
    with pd.ExcelWriter(tmp_path / "new.xlsx") as book:
        sales(100, 1).to_excel(book, sheet_name="May", index=False)
        sales(500, 2).to_excel(book, sheet_name="June", index=False)
    arguments = ["check", str(tmp_path / "a.cpl"), str(tmp_path / "new.xlsx")]
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, "500 of 600 lines" in result.stdout) == (3, True)
    assert CliRunner().invoke(main, [*arguments, "--sheet", "May"]).exit_code == 0


def test_a_misspelt_category_hides_no_row(check):
    review = typed(sales(), conditioned=True)
    found = check(review, misspelt(sales(4000, 1)))
    assert (found["passed"], found["findings"][0]["flags"]["new category"]) == (False, 250)
    assert check(review, sales(seed=1).query("kind == 'food'"))["passed"]


def test_the_limit_on_unchecked_rows_can_be_set(check):
    assert check(typed(sales()), blanked(sales(seed=1)), "--max-unchecked", "50%")["passed"]


def test_views_that_are_left_out_are_named(check):
    review = typed(sales())
    found = check(review.judged(review.rules[-1].id, "rejected"), sales(seed=1))
    reason = "Not checked: the formula for gross, since all its equations were rejected."
    assert found["skipped"] == [{"view": 1, "reason": reason}]
    with pytest.raises(InputError, match="has been accepted"):
        Checker.of(review.analysis, accepted_only=True)


def test_a_shortened_rule_is_checked_as_it_is_shown():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(0, [50, 50, 1], (1000, 3)).round(2), columns=[*"abc"])
    model = DependencyExtractor(tau2=0.1, target="y", random_state=0)
    review = Review.of(table.eval("y = a + b + c")).searched(model)
    assert [*review.rules[0].coef] == ["y", "a", "b"]
    shown = table.assign(y=model.dependencies_[0].computed(table))
    assert not Checker.of(review.analysis).outcome(shown.drop(columns="c")).misfits.any()
    assert (model.predict(shown) == 0).all()


def test_a_finding_that_few_rows_follow_makes_no_misfits_of_the_rest():
    review = typed(sales()).with_typed("vat = 0.25*net")
    marks = review.checked().marks
    assert (marks["flag_2"].eq("misfit").sum() > 700, review.checked().misfits.sum()) == (True, 0)


@pytest.fixture(scope="module")
def stock():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"item": rng.choice([*"PQRS"], 900), "moved": rng.integers(-9, 12, 900)})
    table["level"] = table.groupby("item")["moved"].cumsum()
    table["all"] = table.groupby("item")["moved"].transform("sum")
    review = Review.of(table).with_typed("level = previous(level per item) + moved")
    table.loc[500, "level"] += 7
    return review.with_typed("all = sum(moved per item)"), table


def test_a_previous_row_and_a_total_cross_batches(check, stock):
    found = check(*stock, "--output", "out.csv")
    assert [(each["checked"], each["misfits"]) for each in found["findings"]] == [
        (896, 2),
        (900, 0),
    ]
    assert pd.read_csv("out.csv")["residual"][500] == 7


def test_and_partitions(stock):
    (review, table), dd = stock, pytest.importorskip("dask.dataframe")
    checker, frame = Checker.of(review.analysis), dd.from_pandas(table, npartitions=7)
    expected = checker.outcome(table).rows
    pd.testing.assert_frame_equal(partitioned.labelled(checker, frame).compute(), expected)
    assert partitioned.tally(checker, frame) == checker.tally(expected)


def test_dask_reads_every_file_and_takes_decimals_for_numbers(tmp_path):
    dd, checker = pytest.importorskip("dask.dataframe"), Checker.of(typed(sales()).analysis)
    for part in range(12):
        table = sales(200, part).eval(f"gross = gross + {int(part >= 9)}")
        table["net"] = [Decimal(f"{value:.2f}") for value in table["net"]]
        unread = {f"remark {k}": np.arange(200.0) + k for k in range(6)}
        table.assign(**unread).to_parquet(tmp_path / f"{part:02}.parquet")
    frame = dd.read_parquet(tmp_path, columns=["net", "vat", "gross"])
    tally = partitioned.tally(checker, frame)
    assert (tally.rows, tally.misfits) == (2400, 600)
    assert len(partitioned.labelled(checker, frame).compute()) == 2400
    analysis = partitioned.extract(frame)
    assert (analysis.source.rows, analysis.source.kinds["net"]) == (2400, "number")
