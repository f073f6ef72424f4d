"""The manual's examples run, and its links lead somewhere on GitHub too."""

import re
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


def stand_ins(page):
    """For what a page's `py` blocks would download."""
    if page.name != "agreement.md":
        return {}
    full, noise = np.random.default_rng(0).normal(size=(2, 1300, 136))
    return {"full": full, "deeper": full + noise}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("page", [x for x in PAGES if "```python" in text(x)], ids=lambda x: x.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if needed := {"scanpy.md": "scanpy", "tensors.md": "torch"}.get(page.name):
        pytest.importorskip(needed)
    program = "\n".join(re.findall(r"```python\n(.*?)```", text(page), re.DOTALL))
    exec(compile(program, page.name, "exec"), stand_ins(page))


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", text(page), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
