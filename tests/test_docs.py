import re
import shlex
import shutil

import method_tables
import pytest
from samples import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python")], ids=lambda page: page.name
)
def test_examples_run(page, run, capsys):
    shutil.copytree(ROOT / "examples", "examples")
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("descant "):
            assert run(*shlex.split(line, comments=True)[1:]).stdout
    exec("".join(blocks(page, "python")), {})
    assert "nan" not in capsys.readouterr().out


def test_links_lead_somewhere():
    links = [
        page.parent / link
        for page in PAGES
        for link in re.findall(r"\]\(([\w./-]+)", page.read_text("utf-8"))
    ]
    assert [link for link in links if not link.exists()] == []


def test_method_tables_are_current():
    assert method_tables.PAGE.read_text("utf-8") == method_tables.page()
