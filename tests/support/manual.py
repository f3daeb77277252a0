"""The README and the pages under docs/, as a reader meets them."""

import functools
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@functools.cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def _inline_tokens(page):
    return [child for token in _tokens(page) for child in token.children or []]


def blocks(page, language):
    return [token.content for token in _tokens(page) if token.type == "fence" and token.info == language]


def code_spans(page):
    return [token.content for token in _inline_tokens(page) if token.type == "code_inline"]


def links(page):
    """Images too."""
    return [target for token in _inline_tokens(page) if (target := token.attrGet("href") or token.attrGet("src"))]


def headings(page):
    tokens = _tokens(page)
    titles = (tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open")
    return ["".join(child.content for child in title.children) for title in titles]
