"""Clustering a table, judging the result, the paper's experiment and `cpl cluster`."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import silhouette_score

from cplcore import InputError, KernelKMeans, Leader, Spectral
from cplcore.cli import main
from cplcore.kernel import Kernel
from cplcore.kernel.experiment import run_experiment
from cplcore.kernel.quality import agreement, held_out_accuracy, silhouette
from cplcore.kernel.study import cluster_table
from cplcore.paths import DATA


@pytest.fixture
def table(blobs):
    table = pd.DataFrame(blobs[0], columns=["a", "b", "c"]).assign(empty=np.nan, text="x")
    table.loc[np.flatnonzero(blobs[1] == 0)[:10], "a"] = np.nan
    return table


@pytest.mark.parametrize(
    ("gaps", "unused", "said"),
    [
        ("drop", 10, "290 of 300 rows"),
        ("median", 0, "on 10 of them, gaps were filled with the column's median"),
        ("nearest", 0, "on 10 of them, gaps were filled from the most similar row"),
    ],
)
def test_gaps_are_handled_as_asked_and_reported(table, gaps, unused, said):
    result = cluster_table(Spectral(3, random_state=0), table, gaps=gaps)
    assert (result.labels < 0).sum() == unused
    assert said in result.notes()[0]
    assert result.notes()[1:3] == ["Columns used: a, b, c.", "Left out: empty (it is empty)."]
    assert result.predict(table[table.columns[::-1]]).tolist() == result.labels.tolist()


def test_profiles_are_in_the_tables_units(table):
    result = cluster_table(Spectral(3, random_state=0), table, gaps="drop")
    assert result.sizes.tolist() == [140, 100, 50]
    assert result.means().round().to_numpy().tolist() == [[0, 0, 0], [9, 0, 3], [0, 9, 6]]
    assert result.profiles()["b"].idxmax() == 2


def test_means_show_a_small_spread_on_a_large_offset_and_none_in_a_constant(table):
    table = table.assign(a=table["a"] + 1.8e9, flat=0.1)
    result = cluster_table(Spectral(3, random_state=0), table)
    written = result.written_means()
    assert float(written.loc[1, "a"].replace(",", "")) == pytest.approx(1.8e9 + 9, abs=0.5)
    assert written["flat"].tolist() == ["0.1"] * 3
    assert result.profiles()["flat"].tolist() == [0] * 3


@pytest.mark.parametrize("model", [KernelKMeans(2, random_state=0), Leader(), Spectral(2)])
def test_the_silhouette_peaks_at_the_true_number(model, table):
    assert cluster_table(model, table).silhouettes(6)["columns"].idxmax() == 3


def test_the_silhouettes_do_not_favour_the_number_in_force(table):
    table["a"] *= 1000
    two, five = (cluster_table(Spectral(k, random_state=0), table) for k in (2, 5))
    assert two.model.space_.scaling.method == "stretched"
    pd.testing.assert_frame_equal(two.silhouettes(5), five.silhouettes(5))


def test_the_linear_silhouette_is_scikit_learns(blobs):
    assert silhouette(Kernel("linear"), *blobs) == pytest.approx(silhouette_score(*blobs))


def test_agreement_pairs_clusters_with_classes_and_skips_unknowns():
    scores = agreement(np.array([0, 0, 1, 1, 2, -1, 2]), ["b", "b", "a", "a", "a", "a", None])
    assert (scores.accuracy, scores.purity) == (0.8, 1.0)
    assert scores.counts.loc[0, "b"] == 2
    with pytest.raises(InputError, match="300 different values"):
        agreement(np.zeros(300, int), np.arange(300))


def test_held_out_rows_take_their_clusters_commonest_class():
    known = np.array([0, 0, 0, 1]), np.array([7, 7, 3, 3])
    assert held_out_accuracy(*known, np.array([0, 0, 1, 1]), np.array([7, 3, 3, 3])) == 0.75


def test_the_experiment_holds_rows_out_and_judges_by_its_own_figures(pendigits):
    done = run_experiment(*pendigits, n_clusters=100)
    assert (len(done.train), len(done.test), len({*done.train, *done.test})) == (7494, 3498, 10992)
    for trial in done.trials.values():
        assert trial.model.n_clusters_ == 100
        assert trial.accuracy > 0.75
        assert (trial.model.space_.reduction is not None) == trial.pca
    _, alike, different, _ = done.claims()
    assert not (alike.holds and different.holds)
    assert f"{done.agreement(pca=False):.2f}" in alike.evidence


def cluster(*arguments):
    return CliRunner().invoke(main, ["cluster", str(DATA / "two_rings.csv"), *arguments])


def test_the_command_reports_and_saves(tmp_path):
    output = tmp_path / "out.csv"
    run = cluster("-k", "2", "--label", "ring", "--silhouettes", "3", "--json", "--output", output)
    report = json.loads(run.stdout)
    assert (report["rows_used"], report["agreement"]["accuracy"]) == (600, 1)
    assert list(report["silhouettes"]) == ["2", "3"]
    assert pd.read_csv(output).groupby("ring")["group"].nunique().tolist() == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("--method leader --reduction pca", 0, "PCA turned 2 columns"),
        ("-k 2 --kernel sigmoid", 0, "spectrum is negative"),
        ("", 0, "K = 2 suits these rows best"),
        ("-k many", 2, "not a valid integer"),
        ("--name Small", 2, "0=Small"),
        ("--name 2=Small", 1, "no group 2"),
        ("-k 2 --gamma 3", 2, "--gamma does not apply"),
        ("-k 2 --kernel linear --gamma 3", 2, "--gamma does not apply to --kernel linear"),
        ("--method leader --degree 5", 2, "--degree does not apply to --kernel rbf"),
        ("-k 2 --kernel poly --degree 2 --gamma 1 --coef0 3", 0, "(1 x·y + 3)^2"),
        ("-k 2 --components 1", 2, "--components needs --reduction"),
        ("-k 2 --kernel sigmoid --gamma 1000", 1, "saturated"),
        ("-k 2 --label rings", 1, "Did you mean"),
    ],
)
def test_the_command_says_what_happened(arguments, code, said):
    run = cluster(*arguments.split())
    assert run.exit_code == code
    assert said in run.output
