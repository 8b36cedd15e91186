import re

import numpy as np
import pytest

from cplcore import DependencyExtractor, InputError, load_example, read_table
from cplcore.export.wording import as_power_law
from cplcore.paths import DATA
from cplcore.tables import EXAMPLES, Recipe
from data import generated


@pytest.mark.parametrize("example", EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_is_clean_ready_and_credited(example):
    reading = example.read()
    prepared = example.recipe(reading.table).apply(reading.table)
    assert not (reading.notices or reading.findings.questions or reading.suspected_codes)
    assert len(prepared.columns) >= 2
    assert example.label in (None, *reading.table.columns.difference(prepared.columns))
    public, made_up = (DATA / "README.md").read_text("utf-8").split("## Generated data")
    assert f"`{example.file or example.name}.csv`" in (made_up if example.generated else public)


@pytest.mark.parametrize("name", ["invoices", "three_planes", "gravity", "two_rings"])
def test_a_generated_file_is_what_its_script_writes(name):
    written = getattr(generated, name)().to_csv(index=False)
    assert written.splitlines() == (DATA / f"{name}.csv").read_text().splitlines()


def test_all_invoices_but_the_mistyped_follow_a_tariff():
    table = load_example("invoices")
    misses = [
        table["total"] - per_kg * table["weight_kg"] - fixed
        for per_kg, fixed in generated.TARIFFS.values()
    ]
    assert (np.abs(misses).min(axis=0) > 0.0051).sum() == 12


def test_the_law_of_gravity_is_found_from_raw_columns():
    table = load_example("gravity")
    law = as_power_law(DependencyExtractor(random_state=0).fit(table).dependencies_[0].rule, table)
    law = law.replace("mass_2 * mass_1", "mass_1 * mass_2")
    assert re.fullmatch(r"force = 6\.6\d*e-11 \* mass_1 \* mass_2 / distance\^2", law)


def test_the_switch_finds_keplers_law_from_raw_columns(shared):
    table = read_table(shared / "tables" / "exoplanets.csv")
    table = table[["period_days", "axis_au", "star_mass_suns"]]
    prepared = Recipe.suggest(table, power_laws=True).apply(table)
    found = DependencyExtractor(random_state=0).fit(prepared.X).dependencies_[0]
    assert found.solved_for("log(axis_au)").slopes.to_dict() == pytest.approx(
        {"log(period_days)": 2 / 3, "log(star_mass_suns)": 1 / 3}, abs=0.005
    )


def test_pendigits_is_whole():
    table = load_example("pendigits")
    assert table.shape == (10_992, 17)
    assert set(table["digit"]) == set(range(10))


def test_an_unknown_example():
    with pytest.raises(InputError, match="invoices"):
        load_example("../pyproject")
