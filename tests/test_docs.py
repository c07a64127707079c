"""The manual against the product."""

import re
import shlex
import shutil
from collections import Counter
from functools import partial

import duckdb
import pytest
from typer.main import get_command

import segmentation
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
    text = "\n".join(page.read_text() for page in PAGES)
    lines = re.findall(r"^actionseg (.*)", text, re.MULTILINE)
    lines += [" ".join(job) for job in re.findall(r"^ray job submit .* jobs/(\w+)\.py (.*)", text, re.MULTILINE)]
    assert {line.split()[0] for line in lines} >= commands.keys() - {"demo", "view"}
    for name, *arguments in map(partial(shlex.split, comments=True), lines):
        commands[name].make_context(name, arguments)


def test_the_manual_runs(rendered, tmp_path, monkeypatch, capsys):
    """Every example that needs no bucket or cluster, in the order in which the pages are read."""
    monkeypatch.chdir(shutil.copytree(rendered, tmp_path / "work"))
    shutil.copytree("videos", "side-camera")
    segmentation.extract("videos", "joints")
    text = "\n".join((ROOT / f"docs/{name}.md").read_text() for name in ("your-videos", "results", "training"))
    ran = Counter()
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(block, {})
        elif language == "sql":
            assert len(duckdb.sql(block).fetchall()) == 4
        for command, *arguments in map(shlex.split, re.findall(r"^actionseg ((?!.*s3://).*)", block, re.MULTILINE)):
            shortened = ["--updates", "2", "--frames", "1", "--hands", "off"] * (command == "train")
            with pytest.raises(SystemExit, match="0"):
                cli.main([command, *arguments, *shortened])
            ran["commands"] += 1
        ran[language] += 1
    assert ran["commands"] >= 14 and ran["python"] == 3 and "step-05" in capsys.readouterr().out
