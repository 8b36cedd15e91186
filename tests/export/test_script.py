import ast
import runpy
import sys

import pandas as pd
import pytest

from cplcore import InputError, Review
from cplcore.export.script import as_script
from cplcore.paths import DATA
from cplcore.review.runs import cluster_run, clustered
from cplcore.tables import ReadOptions, read


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a review's script on a file with this content, and read what it writes."""

    def run_script(review, content, view=None, output="out.csv"):
        script, table, output = (tmp_path / name for name in ("a.py", "in.csv", output))
        script.write_text(as_script(review, view), "utf-8")
        table.write_bytes(content)
        monkeypatch.setattr(sys, "argv", [*map(str, (script, table, output))])
        runpy.run_path(str(script), run_name="__main__")
        return pd.read_csv(output)

    return run_script


@pytest.mark.parametrize("name", ["awkward", "derived", "planes", "filtered"])
def test_the_script_gives_the_reviewed_labels(request, run, name):
    review = request.getfixturevalue(name)
    rows = run(review, review.reading.source or review.table.to_csv(index=False).encode())
    marks = review.checked().marks
    assert rows[marks.columns].to_dict("list") == marks.to_dict("list")


def test_the_groups_are_those_of_the_view_that_is_open(run, ledger):
    rows = run(ledger, ledger.reading.source, view=2)
    assert rows["group"].tolist() == ledger.outcome(2).labels.tolist()


def test_it_does_not_write_over_its_input(run, noisy, tmp_path):
    content = noisy.table.to_csv(index=False).encode()
    with pytest.raises(SystemExit, match="overwrite"):
        run(noisy, content, output="in.csv")
    assert (tmp_path / "in.csv").read_bytes() == content


def test_it_repeats_the_search_and_keeps_a_merger(run, noisy, capsys):
    merged = noisy.merged(0, [0, 1])
    rows = run(merged, noisy.table.to_csv(index=False).encode())
    assert rows["group"].tolist() == merged.outcome().labels.tolist()
    found = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Found")]
    assert [line.split(": ")[1] for line in found] == [str(rule) for rule in noisy.rules]


def test_it_repeats_a_kernel_run_with_the_reading_options(run):
    content = b"skip,this,line\n" + (DATA / "two_rings.csv").read_bytes()
    review = Review.of(read(content, ReadOptions(header=2)))
    settings = {"method": "kmeans", "n_clusters": 5, "label": "ring", "random_state": 3}
    result = clustered(settings, review.prepared)
    review = review.after(cluster_run(settings, review.analysis.recipe, result))
    assert run(review, content)["group"].tolist() == result.labels.tolist()
    both = run(review.with_typed("y = x within 0.5"), content)
    assert both["cluster"].tolist() == result.labels.tolist()
    assert both["group"].eq(0).tolist() == (both["y"] - both["x"]).abs().le(0.5).tolist()


def test_users_text_is_only_a_literal(awkward):
    nodes = ast.walk(ast.parse(as_script(awkward)))
    literals = {node.value for node in nodes if isinstance(node, ast.Constant)}
    noted = next(rule for rule in awkward.rules if rule.note)
    assert {noted.note, noted.name, *awkward.table} <= literals


def test_there_must_be_something_to_repeat(bills):
    with pytest.raises(InputError, match="nothing to repeat"):
        as_script(Review.of(bills()))
