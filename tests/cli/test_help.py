import pytest
from click.testing import CliRunner

from donkey.cli.main import donkey as command_line


def output_of(*arguments, **options):
    return CliRunner().invoke(command_line, arguments, prog_name="donkey", **options).output


@pytest.mark.parametrize("command", command_line.commands)
def test_each_commands_help_has_an_example(command):
    assert f"donkey {command}" in output_of(command, "--help").partition("Example")[2]


def test_the_help_leads_to_copy():
    assert output_of("--help").partition("Commands:")[2].split()[0] == "copy"


def test_parts_are_listed_with_their_keys():
    assert {"Slurpers:", "lookup", "xlsx", "watcher"} <= set(output_of("parts").split())
    assert {"input.delimiter", "output.quote_all"} <= set(output_of("parts", "csv").split())
    assert "Did you mean lookup?" in output_of("parts", "lokup")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("prev", "plain,preview"), ("run cs", "plain,csv2sql.properties"), ("run x/", "file,x/")],
)
def test_the_shell_completes_commands_and_jobs(folder, typed, offered):
    (folder / "properties").mkdir()
    (folder / "properties/csv2sql.properties").touch()
    words = {"COMP_WORDS": f"donkey {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert output_of(env={"_DONKEY_COMPLETE": "bash_complete", **words}).strip() == offered
