"""What the manual points at exists, and it leaves out nothing that a user can ask for."""

import re

import pytest
import typer

from tests.support.manual import PAGES, ROOT
from tilewright import protocol
from tilewright.cli.app import app

COMMANDS = typer.main.get_command(app).commands
WHOLE = "".join(page.read_text() for page in PAGES)


def options_of(command):
    return {name for it in COMMANDS[command].params for name in (*it.opts, *it.secondary_opts)}


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert [it.name for it in others if f"(docs/{it.name}" not in readme.read_text()] == []


def test_commands_in_running_text_exist():
    for command, rest in re.findall(r"`tilewright ([a-z]+)([^`]*)`", WHOLE):
        assert set(re.findall(r" (--?[a-z][\w-]*)", rest)) <= options_of(command), command + rest


def test_every_option_and_field_is_described():
    words = set(re.findall(r"(?<![\w-])--?[\w-]+", WHOLE))
    options = {it for command in COMMANDS for it in options_of(command) if it.startswith("--")}
    by_their_short_names = {"--output"}
    assert options - words == by_their_short_names
    fields = protocol.TuneRequest.model_fields | protocol.CompareRequest.model_fields
    page = (ROOT / "docs/http.md").read_text()
    assert [name for name in fields if f"| `{name}` |" not in page] == []


def test_the_paths_in_the_architecture_exist():
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs/architecture.md").read_text())
    found = [*(ROOT / "service/tilewright").rglob("*"), *(ROOT / "tests").iterdir(), ROOT / "tests"]
    ends = [f"{path}/" if path.is_dir() else str(path) for path in found]
    ends.append(f"{ROOT}/service/tilewright/")
    real = [path for path in paths if "NAME" not in path]
    assert [path for path in real if not any(it.endswith(f"/{path}") for it in ends)] == []
