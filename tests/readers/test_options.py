from dataclasses import fields

import click
import pandas as pd
import pytest
from click.testing import CliRunner

import sweepengine as se
from sweepengine.cli.read_flags import add_read_flags
from sweepengine.errors import InputError
from sweepengine.readers import ReadOptions


def from_flags(*arguments):
    command = click.command()(add_read_flags(lambda **flags: flags))
    return CliRunner().invoke(command, arguments, standalone_mode=False).return_value


def test_there_is_a_flag_for_each_option_with_the_same_default():
    assert set(from_flags()) == {field.name for field in fields(ReadOptions)}
    assert ReadOptions(**from_flags()) == ReadOptions()


def test_flags_and_keywords_mean_the_same():
    flags = from_flags("--features", "x, y", "--missing", "-9,-99", "--separator", "tab")
    assert ReadOptions(**flags) == ReadOptions(
        features=["x", "y"], missing=[-9, -99], separator="\t"
    )


@pytest.mark.parametrize(
    "options",
    [
        {"layout": "wide"},
        {"value": "a", "features": "b,c"},
        {"time": "a", "id": "a"},
        {"time": ["a", "b"]},
        {"layout": "rows", "value": "a"},
        {"missing": "-99,9"},
        {"separator": "::"},
        {"header": -1},
        {"encoding": "klingon"},
    ],
)
def test_an_invalid_option_is_refused(options):
    with pytest.raises(InputError, match=f"(?i){next(iter(options))}"):
        ReadOptions(**options)


def test_an_entity_table_gets_a_hint_wherever_its_id_column_is():
    table = pd.DataFrame({name: [3.5, 1.25, 2.0, 9.5] for name in "abcd"} | {"who": list("wxyz")})
    assert "--features" in str(se.dry_run(table))
