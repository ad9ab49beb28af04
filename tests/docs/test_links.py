"""What the manual points to exists."""

import os
import re

import pytest

from pages import FENCE, PAGES, ROOT, read


def prose(path):
    return FENCE.sub("", path.read_text("utf-8"))


def anchors(path):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the repository, as a path and an anchor."""
    path = ROOT / page
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(path)))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((path.parent / file).resolve() if file else path, anchor) for file, _, anchor in parts]


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    broken = [
        f"{os.path.relpath(path, ROOT)}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


@pytest.mark.parametrize("page", PAGES)
def test_the_source_files_that_a_page_names_exist(page):
    folders = "backends|benchmarks|conformance|examples|ir|lazyt|tests"
    named = re.findall(rf"`((?:{folders})/[\w/.]*)`", read(page))
    added = re.findall(r"^\+\+\+ (\S+)", read(page), re.MULTILINE)  # by a worked example
    assert [path for path in named if not (ROOT / path).exists() and path not in added] == []


def test_the_readme_leads_to_every_page():
    linked = {path for path, _ in links("README.md")}
    assert [page for page in PAGES if page != "README.md" and (ROOT / page).resolve() not in linked] == []
