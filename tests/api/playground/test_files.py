import json
import re

import pytest

from tests.support.checking import check
from tilewright.api.playground import STATIC

EXAMPLES = STATIC / "examples"


@pytest.mark.parametrize(
    "example", json.loads((EXAMPLES / "index.json").read_text()), ids=lambda it: it["title"]
)
def test_every_example_is_vectorized_and_verifies(example):
    ir, strategy = ((EXAMPLES / example[key]).read_text() for key in ("ir", "strategy"))
    inputs = json.loads(example.get("inputs", "{}"))
    result = check(ir, strategy, params=example.get("params", {}), inputs=inputs)
    assert result.verification.status == "passed"
    assert "vector.transfer_read" in result.ir


def test_no_script_of_ours_can_turn_text_into_markup():
    scripts = list((STATIC / "js").rglob("*.js"))
    assert scripts
    assert not [it.name for it in scripts if re.search(r"HTML|document\.write", it.read_text())]


def test_the_page_is_never_cached_and_its_files_for_good(client):
    page = client.get("/")
    assert page.headers["cache-control"] == "no-cache"
    links = re.findall(r'(?:src|href)="(playground/[^"]+)"', page.text)
    assert len(links) >= 5
    for link in links:
        assert "immutable" in client.get(f"/{link}").raise_for_status().headers["cache-control"]
    assert client.get("/playground/js/main.js").status_code == 404
