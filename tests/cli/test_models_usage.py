import pytest
from click.testing import CliRunner

from driftline.cli.main import driftline


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export", "."], "Give STREAM and a file"),
        (["export", "--all", "a", "."], "Give STREAM and a file"),
        (["export", "a", "b", "."], "at most one STREAM"),
        (["import", "a", "b", "."], "at most one STREAM"),
        (["import", "--template=t", "a", "."], "--template cannot be used"),
    ],
)
def test_arguments_that_do_not_go_together_are_refused(arguments, message):
    result = CliRunner().invoke(driftline, ["models", *arguments])
    assert result.exit_code == 2 and message in result.stderr
