"""The manual's pages: their fenced blocks, commands and links."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@dataclass
class Block:
    """```LANGUAGE is run, ```LANGUAGE slow only checked, and ```LANGUAGE file=NAME saved."""

    language: str
    slow: bool
    file: str | None
    text: str


@dataclass
class Command:
    words: list[str]
    variables: dict[str, str]
    output: str | None


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    for token in _tokens(page):
        assert token.type != "code_block", f"Fence this, so that it is run: {token.content}"
        if token.type == "fence":
            language, *marks = token.info.split() or [""]
            file = next((mark[5:] for mark in marks if mark.startswith("file=")), None)
            yield Block(language, "slow" in marks, file, token.content)


def commands(block):
    for line in block.text.replace("\\\n", " ").splitlines():
        words, variables, output = shlex.split(line, comments=True), {}, None
        while words and re.match(r"[A-Z_]+=", words[0]):
            name, _, value = words.pop(0).partition("=")
            variables[name] = value
        if words[-2:-1] == [">"]:
            *words, _, output = words
        if words:
            yield Command(words, variables, output)


def links(page):
    inline = (child for token in _tokens(page) for child in token.children or ())
    targets = (token.attrs.get("href") or token.attrs.get("src") for token in inline)
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = _tokens(page)
    titles = (tokens[at + 1].content for at, one in enumerate(tokens) if one.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
