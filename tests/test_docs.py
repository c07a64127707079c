"""The manual against the product."""

import re
import shutil

from typer.main import get_command

from segmentation import cli
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_links_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_every_command_line_parses():
    commands = get_command(cli.app).commands
    lines = [line for page in PAGES for line in re.findall(r"^actionseg (.*)", page.read_text(), re.MULTILINE)]
    assert len(lines) > 5
    for name, *arguments in map(str.split, lines):
        commands[name].make_context(name, arguments)


def test_the_python_example_runs(rendered, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(rendered, tmp_path / "work"))
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/your-videos.md").read_text(), re.DOTALL)[1])
    assert "step-05" in capsys.readouterr().out
