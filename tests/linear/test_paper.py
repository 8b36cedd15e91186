import numpy as np
import pandas as pd
import pytest

from cplcore.errors import InputError
from cplcore.linear.paper import printed_extraction, printed_kplans
from cplcore.paths import DATA
from cplcore.progress import Cancelled, Progress
from cplcore.solver import minimize_cpl
from data.three_lines import three_lines

LINES = np.array([[0.5, 1], [-2, 1], [-0.25, 1]]) / [[12], [-12], [4]]


def extract(X, **settings):
    defaults = dict.fromkeys(["tau1", "tau2", "lam", "prices", "feature_costs"])
    return printed_extraction(X, **defaults | {"progress": Progress()} | settings)


def kplans(X, k, seed=0, **settings):
    defaults = {"lam": 0.0, "prices": None, "feature_costs": None, "progress": Progress()}
    loop = {"n_init": 10, "max_iter": 50, "tol": 1e-6, "trim": 0.0}
    return printed_kplans(X, k, rng=np.random.default_rng(seed), **defaults | loop | settings)


def assert_finds_the_lines(X, result):
    errors = np.linalg.norm(result.planes[:, None] - LINES, axis=2) / np.linalg.norm(LINES, axis=1)
    assert sorted(errors.argmin(axis=1)) == [0, 1, 2]
    assert errors.min(axis=1).max() < 0.02
    truth = np.abs(1 - X @ LINES.T).argmin(axis=1)
    assert np.mean(np.append(errors.argmin(axis=1), -1)[result.labels] == truth) > 0.9


@pytest.fixture
def lines():
    return three_lines().to_numpy()


@pytest.fixture
def idle_columns():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (200, 5))
    X[:, 0] = 20 - 2 * X[:, 1] + rng.normal(0, 0.02, 200)
    return X


def test_the_shipped_table_is_the_generated_one():
    pd.testing.assert_frame_equal(pd.read_csv(DATA / "three_lines.csv"), three_lines())


def test_extraction_finds_three_lines_unaided(lines):
    result = extract(lines)
    assert_finds_the_lines(lines, result)
    assert (result.phi <= result.tau1).all()
    for k, w in enumerate(result.planes):
        assert w == pytest.approx(minimize_cpl(lines[result.labels == k]).w)


def test_the_trace_has_all_six_steps_and_ends_on_the_result(lines):
    result = extract(lines)
    assert {step.title[:6] for step in result.trace} == {f"Step {k}" for k in range(1, 7)}
    assert (result.trace[0].labels == -1).all()
    np.testing.assert_array_equal(result.trace[-1].labels, result.labels)
    np.testing.assert_array_equal(result.trace[-1].planes, result.planes)


def test_step_four_drops_idle_features_unless_lam_is_set(idle_columns):
    result = extract(idle_columns)
    assert result.planes[0] == pytest.approx([0.05, 0.1, 0, 0, 0], rel=0.01, abs=0)
    assert not result.paths[0][-1][1].any()
    assert extract(idle_columns, lam=0.0).planes[0].all()
    assert np.count_nonzero(extract(idle_columns, lam=1e9).planes[0]) == 1


def test_exact_rows_form_one_cluster_without_the_others():
    X = np.random.default_rng(0).integers(1, 30, (300, 3)).astype(float)
    X[:240, 0] = 100 - X[:240, 1]
    result = extract(X)
    assert result.planes == pytest.approx(np.array([[0.01, 0.01, 0]]), abs=0, rel=1e-9)
    np.testing.assert_array_equal(result.labels, np.repeat([0, -1], [240, 60]))


def test_noise_gets_no_cluster_at_a_tight_margin():
    result = extract(np.random.default_rng(0).uniform(1, 5, (300, 2)), tau1=1e-5)
    assert result.planes.shape == (0, 2)
    assert (result.labels == -1).all()


def test_rows_at_the_origin_get_no_cluster():
    assert (extract(np.zeros((50, 2))).labels == -1).all()


def test_large_tables_keep_a_short_trace(lines):
    X = np.tile(lines, (80, 1))
    result = extract(X)
    assert_finds_the_lines(X, result)
    assert len(result.trace) < 20


@pytest.mark.parametrize("seed", range(5))
def test_kplans_finds_three_lines(lines, seed):
    result = kplans(lines, 3, seed)
    assert_finds_the_lines(lines, result)
    np.testing.assert_array_equal(result.planes, kplans(lines, 3, seed).planes)
    np.testing.assert_array_equal(result.trace[-1].labels, result.labels)


def test_kplans_trims_the_farthest_rows(lines):
    X = np.vstack([np.random.default_rng(0).uniform(18, 22, (10, 2)), lines])
    labels = kplans(X, 3, trim=0.05, n_init=30).labels
    assert (labels[:10] == -1).all()
    assert np.count_nonzero(labels == -1) == 15


def test_kplans_drops_features_at_a_cost(idle_columns):
    assert np.flatnonzero(kplans(idle_columns, 1, lam=0.5).planes[0]).tolist() == [0, 1]


def test_kplans_restarts_an_empty_plane():
    x = np.arange(1.0, 21)
    result = kplans(np.column_stack([x, 32 - x]), 3)
    assert result.value == pytest.approx(0, abs=1e-12)
    assert any("restarts" in step.text for step in result.trace)


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (lambda X: extract(X, tau1=0.1, tau2=0.01), "at least tau1"),
        (lambda X: extract(X, tau1=0.0), "positive"),
        (lambda X: extract(X[:3]), "at least 10 rows"),
        (lambda X: extract(X * np.nan), "no gaps"),
        (lambda X: kplans(X[:2], 3), "at least 3 rows"),
        (lambda X: kplans(X, 3, trim=1.0), "trim"),
        (lambda X: kplans(X, 3, lam=1e9), "Lower λ"),
    ],
)
def test_bad_input_is_explained(lines, run, cause):
    with pytest.raises(InputError, match=cause):
        run(lines)


def test_both_can_be_cancelled(lines):
    stop = Progress(lambda done, message: False)
    with pytest.raises(Cancelled):
        extract(lines, progress=stop)
    with pytest.raises(Cancelled):
        kplans(lines, 3, progress=stop)
