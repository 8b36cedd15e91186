import pytest


@pytest.fixture
def planes(visitor):
    return visitor.load_example("three_planes").open("kplans")


def result(visitor, name):
    return visitor.at.session_state["jobs"][name].job.result


def test_k_sets_the_number_of_equations_and_is_kept(planes):
    assert len(planes.equations) == 3
    planes.set("slider", "Number of groups", 2).open("start").open("kplans")
    assert planes.widget("slider", "Number of groups").value == 2
    assert len(planes.equations) == 2


def test_the_automatic_price_is_the_one_in_force_and_a_notch_keeps_the_planes(planes):
    slider, before = planes.widget("select_slider", "Price of a term"), planes.equations
    assert slider.value == 0
    assert planes.set("select_slider", "Price of a term", 1e-4).equations == before


def test_trimming_leaves_rows_in_no_group(planes):
    assert "obey none" not in planes.text
    assert "obey none of these: 47." in planes.set("slider", "Rows to leave out", 5).text


def test_the_criterion_stops_falling_at_the_true_k(planes):
    planes.at.session_state["kplans-tab"] = "Choosing K"
    criteria = result(planes.settle(), "kplans-criteria")
    assert criteria[2] - criteria[3] > 3 * (criteria[3] - criteria[4])
    assert len(planes.at.get("plotly_chart")) == 2


def test_k_centres_are_drawn_alongside(planes):
    planes.at.session_state["kplans-tab"] = "Against K-centres"
    _, labels, centres = result(planes.settle(), "kcenters")
    assert (set(labels), centres.shape) == ({0, 1, 2}, (3, 3))
    assert len(planes.at.get("plotly_chart")) == 3
