"""The options that `table_input` gives a command."""

import click
import pytest
from click.testing import CliRunner

from cplcore import InputError
from cplcore.cli.reading import table_input

FILE = """Bills
bill_id;day;at;net;tax;shop
1;13.01.2025;08:00;10,5;2,1;north
2;14.01.2025;09:00;-999;4;south
3;15.01.2025;10:00;7,5;-999;north
4;16.01.2025;11:00;12;2,4;north
5;17.01.2025;12:00;31;6,2;north
"""


@click.command()
@table_input
def command(loaded):
    return loaded.prepared


def run(*options, text=FILE):
    result = CliRunner().invoke(
        command, ["-", *map(str, options)], text, catch_exceptions=False, standalone_mode=False
    )
    assert not result.stdout
    return result.return_value, result.stderr


def test_notices_go_to_standard_error():
    prepared, told = run()
    assert prepared.columns == ["net", "tax"]
    assert "Line 1 was set aside" in told
    assert "bill_id is not searched" in told
    assert "add --missing -999" in told


def test_options_prepare_the_table_and_a_saved_recipe_repeats_them(tmp_path):
    path = tmp_path / "recipe.json"
    options = "--missing -999 --where shop=north --join day,at --feature ratio:tax,net"
    options += " --target tax --price bill_id --cost net=2 --ignore shop"
    prepared, told = run(*options.split(), "--save-recipe", path)
    assert "--missing" not in told
    assert (prepared.columns, prepared.target) == (["net", "tax", "(tax/net)"], "tax")
    assert prepared.prices.tolist() == [1, 3, 4, 5]
    assert prepared.feature_costs.tolist() == [2, 1, 1]
    assert prepared.table["tax"].isna().sum() == 1
    assert run("--recipe", path)[0].table.equals(prepared.table)


def test_columns_and_power_laws():
    prepared, _ = run("--columns", "bill_id,net", "--missing", -999, "--power-laws")
    assert prepared.columns == ["bill_id", "net", "log(bill_id)", "log(net)"]


def test_an_open_question_names_the_option_that_answers_it():
    text = "a;b\n1,234;1\n5,678;2\n"
    with pytest.raises(
        InputError, match=r"--decimal point for 1234, or --decimal comma for 1\.234"
    ):
        run(text=text)
    prepared, _ = run("--decimal", "comma", "--separator", "semicolon", text=text)
    assert prepared.table["a"].tolist() == [1.234, 5.678]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target nett", "Did you mean 'net'"),
        ("--ignore nope", "no column"),
        ("--cost net", "like tip=2"),
        ("--join day", "a date column and a time column"),
        ("--recipe absent.json", "cannot be opened"),
        ("--dates sideways", "day-first"),
    ],
)
def test_mistakes_get_a_sentence(options, message):
    with pytest.raises(InputError, match=message):
        run(*options.split())
