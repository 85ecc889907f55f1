import ast
import re
import sys
from pathlib import Path

import pytest

from tests.toys import acem

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "arguments", [["--help"], ["validate", "quickstart"], ["plugins"], ["schema"]]
)
def test_light_commands_import_neither_torch_nor_mlflow(arguments):
    result = acem(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "pydantic" in imported
    assert not {"torch", "mlflow", "sklearn"} & imported


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "no-such-recipe"],
        ["run", "quickstart", "seed"],
        ["run", "photos"],
        ["validate", "missing.yaml"],
        ["recipes", "quikstart"],
        ["predict", "nowhere", "a.png"],
        ["log", "."],
        ["refit", ".", "--drop", "1"],
        ["compare", "seed=1,2"],
        ["new-plugin", "../x", "--kind", "head"],
        ["new-plugin", "json", "--kind", "head"],
        ["new-plugin", "fine", "--kind", "heads"],
    ],
)
def test_bad_input_exits_with_2(cli, arguments):
    result = cli(*arguments)
    assert result.returncode == 2
    assert result.stderr.startswith("Error: ")


def test_a_run_ends_in_plain_words(cli, recipe_file):
    lines = cli("run", recipe_file, "--out", "run").stdout
    assert "Its concepts carry the decision" in lines
    assert "acem serve run" in lines


@pytest.mark.skipif(sys.platform != "linux", reason="GNU's OpenMP")
@pytest.mark.parametrize(("own", "spins"), [({}, 3000), ({"OMP_WAIT_POLICY": "passive"}, 0)])
def test_idle_threads_yield_unless_the_user_has_chosen(
    toy_run, toy_folder, own, spins, monkeypatch
):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    arguments = "predict", toy_run.folder, toy_folder / "rose/001.png"
    shown = acem(*arguments, env={"OMP_DISPLAY_ENV": "verbose"} | own).stderr
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", shown)) == {str(spins)}


def imports(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                yield node.module
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


def test_the_core_imports_no_plugin_and_plugins_import_only_the_api():
    assert {name.partition(".")[0] for name in imports("acem_core") if "acem" in name} == {
        "acem_core"
    }
    for plugin in ("plugins/acem_plugins", "plugins/acem-tcav/acem_tcav", "recipes"):
        assert {name for name in imports(plugin) if name.startswith("acem_core")} == {
            "acem_core.api"
        }
