"""`visitor` drives the app in this process; `page` drives it in Chromium."""

import html
import re
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from cplcore.linear import warm_up
from cplcore.tables import EXAMPLES, Recipe, read
from pages.components.shell import script
from pages.components.state import Data
from tests.server import Server

PATIENCE = 180  # seconds: the first fit of a new install compiles the solver


class Visitor:
    """One session of the app. Every step waits for the fits it starts, and fails on a crash."""

    def __init__(self, **query):
        self.at = AppTest.from_file(Path(__file__).with_name("entry.py"), default_timeout=PATIENCE)
        self.at.query_params.update(query)
        self.settle()

    def load_example(self, name):
        example = EXAMPLES[name]
        reading = example.read()
        return self._load(reading, example.recipe(reading.table), example)

    def load_table(self, table):
        reading = read(table.to_csv(index=False).encode(), name="table.csv")
        return self._load(reading, Recipe.suggest(reading.table))

    def _load(self, reading, recipe, example=None):
        self.at.session_state["data"] = Data(reading, recipe, recipe.apply(reading.table), example)
        self.at.session_state["jobs"] = {}
        return self

    def open(self, page):
        self.at.switch_page(str(script(page)))
        return self.settle()

    def widget(self, kind, label):
        """The one widget of a kind whose label starts with `label`."""
        (found,) = (each for each in self.at.get(kind) if each.label.startswith(label))
        return found

    def press(self, label):
        self.widget("button", label).click()
        return self.settle()

    def set(self, kind, label, value):
        self.widget(kind, label).set_value(value)
        return self.settle()

    def settle(self):
        """Run the page until it waits for nothing."""
        self.at.run()
        while self.at.progress and any(each.label == "Cancel" for each in self.at.button):
            for slot in self.at.session_state["jobs"].values():
                assert slot.job.ended.wait(PATIENCE)
            self.at.run()
        assert not self.at.exception
        return self

    @property
    def data(self):
        return self.at.session_state["data"]

    @property
    def equations(self):
        """What the page offers to copy, apart from its demo link."""
        return [each.value for each in self.at.code if "?example=" not in each.value]

    @property
    def review(self):
        return self.at.session_state["own-work"].review

    @property
    def text(self):
        """All the words on the page."""
        kinds = ("title", "header", "subheader", "markdown", "caption", "text", "code")
        words = [each.value for kind in kinds for each in self.at.get(kind)]
        tags = re.compile("<style>.*</style>|<[^>]*>", re.DOTALL)
        words += [html.unescape(tags.sub(" ", each.value)) for each in self.at.html]
        return re.sub(" +", " ", "\n".join(words))


@pytest.fixture
def visitor():
    return Visitor()


@pytest.fixture
def visit():
    """`visit(work=id)` is a new session that comes by a link."""
    return Visitor


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    """`cpl app`, started outside the checkout."""
    warm_up()  # fills numba's cache: compiling is much slower under a page that polls its progress
    checkout = str(Path(__file__).parents[2])
    with Server(folder=tmp_path_factory.mktemp("app"), PYTHONPATH=checkout) as server:
        yield server


@pytest.fixture
def page(browser, server):
    """A new tab, on a laptop's screen. `page.goto("/")` opens the app."""
    screen = {"width": 1366, "height": 860}
    with browser.new_context(base_url=server.address, viewport=screen) as context:
        context.set_default_timeout(PATIENCE * 1000 / 3)  # by now, the solver is compiled
        yield context.new_page()
