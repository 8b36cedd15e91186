import numpy as np

from cplcore.figures.sample import sample_note, sample_rows


def test_a_small_table_is_drawn_whole():
    assert sample_rows(np.array([0, 1, -1]), limit=3).tolist() == [0, 1, 2]
    assert sample_note(3, limit=3) == ""


def test_a_sample_keeps_small_groups_and_misfits():
    labels = np.repeat([0, 1, 2, -1], [90_000, 9_000, 30, 7])
    rows = sample_rows(labels, limit=1000)
    assert len(np.unique(rows)) == 1000
    assert np.bincount(labels[rows] + 1).tolist() == [7, 482, 481, 30]
    assert np.array_equal(rows, sample_rows(labels, limit=1000))
    assert "1,000 of 99,037 rows" in sample_note(len(labels), limit=1000)
