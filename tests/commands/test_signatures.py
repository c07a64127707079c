"""The public functions, and the command line that is made from them."""

import inspect
import subprocess
import sys

import pytest

import segmentation
from segmentation import settings
from segmentation.registry import COMMANDS
from tests.helpers import COMMAND


@pytest.mark.parametrize("kind", settings.COMMANDS)
def test_a_function_has_each_of_its_settings_and_explains_it(kind):
    function = getattr(segmentation, kind.command)
    options = {p.name: p.default for p in inspect.signature(function).parameters.values() if p.kind is p.KEYWORD_ONLY}
    assert options == dict.fromkeys([*kind.model_fields, "config"])
    for name in kind.model_fields:
        assert f"{name}: {kind.help(name)}" in " ".join(function.__doc__.split()).replace("- ", "-")


@pytest.mark.parametrize("name", COMMANDS)
def test_no_function_hides_its_options(name):
    parameters = inspect.signature(getattr(segmentation, name)).parameters.values()
    assert not [p for p in parameters if p.kind in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]


def test_help_begins_with_five_options_and_ends_with_the_ablations():
    groups = subprocess.check_output([*COMMAND, "discover", "--help"], text=True).split("\n\n")
    (first,) = [group for group in groups if group.startswith("Options:")]
    assert first.count("\n  --") == 5 and "--steps" in first
    assert groups[groups.index(first) - 1].startswith("Arguments:") and groups[-1].startswith("Ablations")


def test_the_command_line_loads_no_numerical_library():
    program = "import sys, segmentation.cli; print({'numpy', 'pyarrow', 'torch', 'timm', 'ray'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
