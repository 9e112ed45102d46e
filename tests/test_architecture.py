import re

from tests.conftest import ROOT


def test_every_path_that_the_architecture_page_names_exists():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`(\w+/[\w/.]*)`", page)
    assert len(paths) > 50
    assert [p for p in paths if not ((ROOT / p).exists() or (ROOT / "dulcet" / p).exists())] == []
