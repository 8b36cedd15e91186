import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_circles

from cplcore import load_example


@pytest.fixture
def rng():
    return np.random.RandomState(0)


@pytest.fixture
def blobs():
    centres = [[0, 0, 0], [9, 0, 3], [0, 9, 6]]
    return make_blobs([150, 100, 50], centers=centres, random_state=0)


@pytest.fixture
def rings():
    return make_circles(600, noise=0.05, factor=0.45, random_state=0)


@pytest.fixture(scope="session")
def pendigits():
    table = load_example("pendigits")
    return table.drop(columns="digit").to_numpy(float), table["digit"].to_numpy(np.int64)
