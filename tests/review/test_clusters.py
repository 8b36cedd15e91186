"""Explaining, naming, saving and applying a kernel run's clusters."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from cplcore import InputError, load_example
from cplcore.cli import main
from cplcore.review import Review, load
from cplcore.review.clusters import assign, explain, named, saved_run
from cplcore.review.runs import as_saved, cluster_run, clustered
from cplcore.tables import Filter, Recipe

SETTINGS = {"method": "spectral", "n_clusters": "auto", "random_state": 0}
WITH_TEXT = SETTINGS | {"gaps": "nearest", "without": "[]"}


@pytest.fixture
def shops():
    """Small and large shops. Nothing but their floor area tells them apart."""
    rng = np.random.default_rng(0)
    area = rng.normal(np.repeat([100, 400], [180, 120]), 20).round(1)
    town = rng.choice(["Ayr", "Ely"], 300)
    return pd.DataFrame({"town": town, "area": area, "age": rng.uniform(0, 30, 300).round(1)})


def cpl(*arguments):
    return CliRunner().invoke(main, ["cluster", *map(str, arguments)])


def test_a_cluster_has_a_condition_and_one_deciding_column_is_named(shops):
    explained = explain(clustered(WITH_TEXT, Review.of(shops).prepared))
    small, large = (each.description for each in explained.portraits)
    assert str(small) == "area is at most 140"
    assert (large.precision, large.coverage, explained.portraits[0].verdict) == (1, 1, "stable")
    assert "area alone makes these groups" in explained.remark


@pytest.mark.parametrize("version", [1, 2])
def test_saved_runs_keep_their_labels_and_use_no_text(version):
    review = Review.reopened(*load(Path(__file__).with_name(f"version-{version}.cpl")))
    run, result = review.analysis.latest("cluster"), review.clustering()
    assert result.labels.tolist() == run.labels.tolist()
    assert not result.model.encoding_.categories
    again = cluster_run(run.settings, run.recipe, result)
    assert saved_run(review.analysis, again, review.prepared) is run


def test_saved_clusters_can_be_applied_even_if_another_k_is_now_chosen(shops):
    review = Review.of(shops)
    three = clustered(WITH_TEXT | {"n_clusters": 3}, review.prepared)
    run = cluster_run(WITH_TEXT, review.analysis.recipe, three)
    result = as_saved(clustered(WITH_TEXT, review.prepared), run)
    assert assign(review, run, result, shops).tolist() == three.labels.tolist()


def test_a_new_table_is_prepared_as_the_analysed_one_was(shops):
    recipe = replace(Recipe.suggest(shops).adding(Filter.parse("age>=5")), power_laws=True)
    review = Review.of(shops, recipe)
    result = clustered(WITH_TEXT, review.prepared)
    run = cluster_run(WITH_TEXT, recipe, result)
    labels = assign(review, run, result, shops.rename(columns=str.upper))
    assert labels[shops["age"] >= 5].tolist() == result.labels.tolist()
    assert set(labels[shops["age"] < 5]) == {-1}


def test_two_groups_cannot_share_a_name(shops):
    review = Review.of(shops)
    run = cluster_run(WITH_TEXT, review.analysis.recipe, clustered(WITH_TEXT, review.prepared))
    assert named(run, 1, "  Large   shops ").names == ("", "Large shops")
    assert review.after(named(run, 1, "Large")).analysis.touched
    with pytest.raises(InputError, match="called Group 0 already"):
        named(run, 1, "Group 0")


def test_the_command_names_saves_and_applies(shops, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shops.to_csv("may.csv", index=False)
    pd.DataFrame({"age": [3, 4], "area": [390, 95], "town": ["Rye", None]}).to_csv(
        "june.csv", index=False
    )
    report = json.loads(cpl("may.csv", "--name", "1==Large", "--save", "a.cpl", "--json").stdout)
    assert (report["choice"]["k"], report["columns"]) == (2, ["town", "area", "age"])
    assert (report["groups"][1]["name"], report["groups"][1]["precision"]) == ("=Large", 1)
    assert cpl("may.csv", "--save", "a.cpl").exit_code == 0  # which must not wipe the name
    done = cpl("may.csv", "--saved", "a.cpl", "--apply", "june.csv", "--output", "out.csv")
    assert "2 of the new file's 2 rows joined" in done.stdout
    assert pd.read_csv("out.csv")["group_name"].tolist() == ["'=Large", "Group 0"]
    assert "must be the table that was analysed" in cpl("june.csv", "--saved", "a.cpl").stderr
    assert "does not go with --saved" in cpl("may.csv", "--saved", "a.cpl", "-k", 3).stderr
    assert "would overwrite" in cpl("may.csv", "--apply", "june.csv", "--output", "june.csv").stderr


def test_the_command_sets_a_coded_class_aside_unless_told_not_to(tmp_path):
    birds = load_example("penguins").dropna()
    coded = birds.select_dtypes("float").assign(c=pd.factorize(birds["species"])[0] + 1)
    coded.to_csv(file := tmp_path / "birds.csv", index=False)
    done = cpl(file, "-k", 3, "--json")
    assert "c is set aside, because it holds only the codes 1 to 3" in done.stderr
    assert "c" in json.loads(done.stdout)["left_out"]
    assert "c" in json.loads(cpl(file, "-k", 3, "--json", "--no-label").stdout)["columns"]
