"""What τ1, τ2, λ, prices and feature costs do in Algorithm 1."""

import numpy as np
import pandas as pd
import pytest

from cplcore import DependencyExtractor, InputError


def fit(table, weights=None, **settings):
    return DependencyExtractor(random_state=0, **settings).fit(table, sample_weight=weights)


@pytest.fixture
def graded(rng):
    """One equation with a strong, a middling and a weak term, beside two idle columns."""
    table = pd.DataFrame(rng.normal(size=(600, 5)), columns=list("abcde"))
    return table.assign(y=3 * table.a + table.b + 0.1 * table.c + rng.normal(0, 0.02, 600))


def terms(model):
    return "".join(model.dependencies_[0].slopes.index)


def test_the_automatic_margins_hold_and_keep_the_terms_that_matter(graded):
    model = fit(graded)
    [found] = model.dependencies_
    assert terms(model) == "abc"
    assert found.lam > 0
    assert terms(model.with_terms(lam=found.lam)) == "abc"
    assert terms(model.with_terms(lam=1.3 * found.lam)) == "ab"
    assert 0 < found.phi <= found.tau1 <= found.tau2
    assert found.phi * found.phi_unit == pytest.approx(np.abs(found.residuals(graded)).mean())


def test_the_path_runs_from_every_column_to_none(graded):
    path = fit(graded).dependencies_[0].path
    assert (len(path[0].terms), path[0].lam, path[-1].terms) == (6, 0, ("y",))
    assert [step.lam for step in path] == sorted(step.lam for step in path)


def test_tau2_drops_terms_and_moves_no_row(graded):
    model = fit(graded)
    for tau2, kept in [(0.02, "abc"), (0.1, "ab"), (0.5, "a"), (100, "a")]:
        again = model.with_terms(tau2=tau2)
        assert terms(again) == terms(fit(graded, tau2=tau2)) == kept
        assert again.dependencies_[0].phi <= tau2
        assert (again.labels_ == model.labels_).all()
    assert terms(model) == "abc"


def test_lambda_overrides_tau2_and_is_flagged(graded):
    model = fit(graded)
    assert terms(model.with_terms(lam=0)) == "abcde"
    high = model.with_terms(lam=model.dependencies_[0].path[-2].lam)
    assert terms(high) == "a"
    assert high.dependencies_[0].past_tau2
    assert np.abs(high.dependencies_[0].residuals(graded)).max() <= high.dependencies_[0].tolerance


def test_tau1_decides_what_is_noise(rng):
    x = rng.uniform(0, 10, 900)
    y = x + rng.choice([0, 0.1], 900) + rng.normal(0, 0.005, 900)
    y[:20] += 3
    table = pd.DataFrame({"x": x, "y": y})[10:]
    assert fit(table).views_[0].groups >= 2
    coarse = fit(table, tau1=0.05)
    assert coarse.dependencies_[0].phi <= 0.05
    assert (coarse.labels_[10:] == 0).all()
    assert (coarse.labels_[:10] != 0).all()


@pytest.mark.parametrize("tau1", [0.0001, 0.006, 0.02])
def test_no_group_exceeds_tau1(two_lines, tau1):
    found = fit(two_lines, tau1=tau1).dependencies_
    assert all(dependency.phi <= tau1 for dependency in found)
    assert len(found) == (0 if tau1 < 0.001 else 2)


def test_the_cheaper_of_two_copies_is_used(graded):
    table = graded.assign(f=graded.a)
    assert terms(fit(table, target="y", feature_costs={"a": 5})) == "bcf"
    assert terms(fit(table, target="y", feature_costs={"f": 5})) == "abc"


def test_a_free_feature_outlasts_a_costly_one(graded):
    assert terms(fit(graded, target="y", feature_costs={"c": 0}, lam=10)) == "c"


def test_rows_without_a_price_are_labelled_but_have_no_say(two_lines):
    model = fit(two_lines, weights=np.arange(540) >= 300)
    assert [str(d) for d in model.dependencies_] == ["y = 9 - x"]


def test_every_equation_explains_the_target(sparse_planes):
    model = fit(sparse_planes[0], target="b")
    assert {d.left for d in model.dependencies_} == {"b"}
    assert [d.tier for d in model.views_[0].dependencies] == ["close", "close"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tau1": 0}, "tau1 must be"),
        ({"tau1": 0.2, "tau2": 0.1}, "at least tau1"),
        ({"lam": -1}, "lam must be"),
        ({"target": "nope"}, "not in the table"),
        ({"feature_costs": {"nope": 1}}, "no such column"),
        ({"effort": "huge"}, "effort must be"),
        ({"method": "magic"}, "method must be"),
    ],
)
def test_bad_settings_are_named(two_lines, settings, cause):
    with pytest.raises(InputError, match=cause):
        fit(two_lines, **settings)
