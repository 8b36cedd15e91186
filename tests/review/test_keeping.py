"""The analysis file, the store of work in progress, and reading the next file like the last."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cplcore import DependencyExtractor, InputError, Review
from cplcore.review import Checker, load, save
from cplcore.review.analysis import table_hash
from cplcore.review.file import dumps, loads
from cplcore.review.rereading import read_like
from cplcore.review.store import Store
from cplcore.tables import ReadOptions, Recipe, read

FIRST_VERSION = Path(__file__).with_name("version-1.cpl")
SECOND_VERSION = FIRST_VERSION.with_name("version-2.cpl")
EDITED = FIRST_VERSION.with_name("version-2-edited.cpl")


@pytest.fixture(scope="module")
def reviewed(review):
    return (
        review.judged(1, "accepted").annotated(2, "=1+1", "µ\n<b>").conditioned(2, "kind = suburb")
    )


def test_a_file_reopens_to_the_same_result(reviewed, tmp_path):
    save(tmp_path / "a.cpl", reviewed.analysis, reviewed.reading.table)
    again = Review.reopened(*load(tmp_path / "a.cpl"))
    assert again.analysis == reviewed.analysis
    assert again.outcome().rows.equals(reviewed.outcome().rows)
    assert [file.name for file in tmp_path.iterdir()] == ["a.cpl"]


def test_the_table_is_left_out_unless_it_is_asked_for(reviewed):
    content = dumps(reviewed.analysis)
    assert json.loads(content)["table"] is None
    resaved = json.dumps(json.loads(content), sort_keys=True).encode("utf-8-sig")
    assert loads(resaved) == (reviewed.analysis, None)


@pytest.mark.parametrize("sort_keys", [False, True])
@pytest.mark.parametrize("path", [FIRST_VERSION, SECOND_VERSION], ids=lambda path: path.name)
def test_a_file_of_each_version_opens_whole(path, sort_keys):
    content = json.dumps(json.loads(path.read_bytes()), sort_keys=sort_keys).encode()
    review = Review.reopened(*loads(content))
    assert list(review.analysis.source.kinds.values()) == ["date", "text", *["number"] * 4]
    kept = [(str(r), r.verdict, r.name, r.note, r.rows) for r in review.rules if r.touched]
    assert kept == [
        ("total = fare + tip + 3.3", "accepted", "Day", "Seen in the tariff", 192),
        ("total = fare + tip + 0.8 where kind = suburb", "open", "", "", 63),
        ("miles = 0.5*fare where hour(when) < 12", "rejected", "", "", 0),
    ]
    assert np.bincount(review.outcome().labels + 1).tolist() == [5, 192, 63, 25, 15]
    assert [run.method for run in review.analysis.runs] == ["kplans", "extract", "cluster"]
    assert np.bincount(review.clustering().labels).tolist() == [160, 140]
    assert Checker.of(review.analysis).outcome(review.reading.table).misfits.sum() == 5


def test_a_file_of_the_third_version_opens_whole():
    review = Review.reopened(*load(FIRST_VERSION.with_name("version-3.cpl")))
    assert [(str(rule), rule.name, rule.verdict) for rule in review.rules] == [
        (
            "total = fare + tip + by(kind, city: 3.3, suburb: 0.8) "
            "where hour(when) >= 20 or hour(when) < 16",
            "Off peak",
            "open",
        ),
        ("paid = previous(paid) + total", "", "accepted"),
    ]
    assert [len(review.outcome(rule.view).rows_of(rule)) for rule in review.rules] == [85, 119]


def test_a_recipe_of_the_first_release_keeps_its_filters():
    saved = {"filters": [{"column": "kind", "relation": "=", "values": ["tea or coffee", ""]}]}
    table = pd.DataFrame({"kind": ["tea", "tea or coffee", None]})
    assert Recipe.from_json(json.dumps(saved)).apply(table).table.index.tolist() == [1, 2]


def edited(content, change):
    document = json.loads(content)
    change(document)
    return json.dumps(document).encode()


@pytest.fixture(scope="module")
def solved(bills):
    """Its columns are not in the alphabet's order, and its first rule is solved for another."""
    table = bills().assign(tip=lambda bills: -bills["tip"])
    table = table.rename(columns={"tip": "discount", "miles": "order"})
    recipe = replace(Recipe.suggest(table), costs={"total": 2.0, "fare": 3.0})
    review = Review.of(table, recipe).searched(DependencyExtractor(random_state=0))
    assert str(review.rules[0]) == "total = fare - discount + 3.3"
    return review.solved_for(1, "discount")


@pytest.mark.parametrize("arrange", [sorted, reversed])
def test_the_order_of_keys_means_nothing(solved, arrange):
    review = solved.with_typed("total = 0.8 - discount + fare where kind = suburb", 0)
    content = dumps(review.analysis)
    moved = json.loads(content, object_pairs_hook=lambda pairs: dict(arrange(pairs)))
    assert dumps(loads(json.dumps(moved).encode())[0]) == content


@pytest.mark.parametrize("with_table", [False, True])
@pytest.mark.parametrize("sort_keys", [False, True])
@pytest.mark.parametrize("version", [1, 2])
def test_an_old_rule_becomes_the_one_that_tested_its_rows(version, sort_keys, with_table):
    """The file has a rule that τ2 shortened, and one that was solved for another column."""

    def as_that_version(part):
        later = [key for key in ("order", "kinds") if isinstance(part.get(key), dict)]
        return {key: value for key, value in part.items() if version == 2 or key not in later}

    content = EDITED.read_bytes()
    document = json.loads(content, object_hook=as_that_version) | {"version": version}
    document["table"] = document["table"] if with_table else None
    analysis, _ = loads(json.dumps(document, sort_keys=sort_keys).encode())
    shortened, solved = analysis.rules
    assert (shortened.coef, shortened.verdict) == (
        {"y": 1, "order": -1, "b": -1, "c": -1},
        "accepted",
    )
    [notice] = analysis.notices
    assert "showed y = " in notice and "c" not in shortened.formerly
    assert (solved.left, solved.as_fitted().left) == ("v", "w")
    review = Review.reopened(analysis, loads(content)[1])
    for saved in document["analysis"]["views"]:
        assert review.outcome(saved["number"]).misfits.sum() == saved["misfits"]
    assert np.flatnonzero(review.outcome(0).misfits).tolist() == [5, 9]
    assert loads(dumps(analysis))[0] == analysis


def test_power_laws_come_in_the_tables_order_whatever_that_of_the_roles(bills):
    table = bills(100)[["total", "miles", "fare"]]
    text = json.dumps(Recipe.suggest(table, power_laws=True).to_dict(), sort_keys=True)
    assert Recipe.from_json(text).apply(table).columns == [*table, *map("log({})".format, table)]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda _: b"", "not an analysis"),
        (lambda _: b"\x80\x04cos\nsystem\n", "not an analysis"),
        (lambda _: b'{"rows": 3}', "not an analysis"),
        (lambda c: c[: len(c) // 2], "cut off or damaged"),
        (lambda c: edited(c, lambda d: d.update(version=4, analysis=[])), "newer CPL Explorer"),
        (lambda c: edited(c, lambda d: d["analysis"]["rules"][0].update(equation={})), "damaged"),
        (lambda c: edited(c, lambda d: d["analysis"]["rules"][0].update(verdict=3)), "verdict"),
        (lambda c: edited(c, lambda d: d["analysis"].update(views=[])), "do not match"),
        (lambda c: edited(c, lambda d: d["analysis"]["source"].update(sha256="../x")), "hash"),
        (lambda c: edited(c, lambda d: d.update(table=d["table"][400:])), "table .* is damaged"),
    ],
)
def test_a_damaged_or_newer_file_gets_a_message(reviewed, damage, cause):
    with pytest.raises(InputError, match=cause):
        loads(damage(dumps(reviewed.analysis, reviewed.reading.table)))


def test_the_hash_is_of_the_cells_and_not_of_the_format(bills):
    table = bills(50)
    forms = (table.to_csv(index=False, sep=";", decimal=",").encode(), table.to_parquet())
    assert {table_hash(read(form).table) for form in forms} == {table_hash(table)}
    assert table_hash(table.assign(tip=table["tip"][::-1].to_numpy())) != table_hash(table)


def test_the_next_file_takes_over_answers_but_not_the_last_line():
    march = b"day;x;y\n01/02/2026;1,250;2\n03/04/2026;3,125;4\n05/06/2026;5,500;6\n"
    chosen = ReadOptions(decimal=",", dates="day-first", last_line=3)
    analysis = Review.of(read(march, chosen)).analysis
    april = read_like(analysis, march).table
    assert (april["x"].tolist(), april["day"].dt.month.tolist()) == ([1.25, 3.125, 5.5], [2, 4, 6])
    assert read_like(analysis, b"x,y\n1.250,2\n3.5,4\n").table["x"].tolist() == [1.25, 3.5]


def test_saved_work_is_private_and_can_be_deleted(reviewed, tmp_path):
    store, id = Store(tmp_path / "work", 10**7), Store.new_id()
    store.save(id, reviewed.analysis, reviewed.reading)
    assert store.analysis(id) == reviewed.analysis
    assert store.reading(id, reviewed.analysis).table.equals(reviewed.reading.table)
    assert store.root.stat().st_mode & 0o077 == 0
    for other in (Store.new_id(), "", "..", f"../work/{id}", id[:-1]):
        with pytest.raises(InputError):
            store.analysis(other)
    store.delete(id)
    assert not list(store.root.iterdir())


def test_a_failed_save_leaves_the_last_one(reviewed, review, tmp_path, monkeypatch):
    store, id = Store(tmp_path, 10**7), Store.new_id()
    store.save(id, reviewed.analysis, reviewed.reading)

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        store.save(id, review.analysis, review.reading)
    assert store.analysis(id) == reviewed.analysis


def test_a_full_store_drops_idle_work_then_tables_but_never_a_verdict(review, reviewed, tmp_path):
    ids = [Store.new_id() for _ in range(5)]
    store = Store(tmp_path, 1_600_000)
    store.save(ids[0], review.analysis, review.reading)
    for id in ids[1:4]:
        store.save(id, reviewed.analysis, reviewed.reading)
    assert store.stamp(ids[0]) is None
    assert [store.reading(id, reviewed.analysis) is None for id in ids[1:4]] == [True, False, False]
    with pytest.raises(InputError, match="full"):
        store.save(ids[4], reviewed.analysis, reviewed.reading)
    noted = reviewed.annotated(1, note="There is still room for this").analysis
    store.save(ids[1], noted, reviewed.reading)
    assert [store.analysis(id) for id in ids[1:4]] == [noted, *[reviewed.analysis] * 2]
    assert sum(f.stat().st_size for f in tmp_path.rglob("*")) <= store.budget


def test_other_work_is_measured_only_when_a_save_needs_more_room(review, tmp_path, monkeypatch):
    store, other, id = Store(tmp_path, 1_200_000), Store.new_id(), Store.new_id()
    store.save(other, review.analysis, review.reading)
    scanned, scan = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: scanned.append(path) or scan(path))
    for each in (review, review.judged(1, "accepted"), review.annotated(1, note="Seen")):
        store.save(id, each.analysis, each.reading)
    assert scanned.count(tmp_path / other) == 1
    long = replace(review.analysis, runs=review.analysis.runs * 160)
    assert 700_000 < len(dumps(long)) < 1_100_000
    store.save(id, long, review.reading)
    assert (store.stamp(other), store.analysis(id)) == (None, long)


def test_saving_again_keeps_a_file_private_and_a_link_a_link(review, reviewed, tmp_path):
    path, link = tmp_path / "a.cpl", tmp_path / "link.cpl"
    save(path, review.analysis)
    path.chmod(0o600)
    link.symlink_to(path)
    save(path, review.analysis)
    assert path.stat().st_mode & 0o777 == 0o600
    save(link, reviewed.analysis)
    assert link.is_symlink()
    assert load(path)[0] == reviewed.analysis


@pytest.mark.parametrize(("marks", "kept"), [(b"1.5", True), (b"1.500", False)])
def test_a_table_is_kept_without_its_upload_only_if_no_question_is_open(tmp_path, marks, kept):
    large = np.random.default_rng(0).bytes(50_000).hex().encode()
    reading = read(b"a;b\n" + b"%b;2\n" % marks * 30)
    reading, analysis = replace(reading, source=large), Review.of(reading).analysis
    store, id = Store(tmp_path, 520_000), Store.new_id()
    store.save(id, analysis, reading)
    assert (store.reading(id, analysis) is not None) == kept
