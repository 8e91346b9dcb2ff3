"""An explanation in colour, for the terminal and as a page. Users' text is only ever text."""

import html
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from rich.console import Console
from rich.table import Table
from rich.text import Text

from lgfr.pages import page
from lgfr.presentation import printable

Explanation = dict[str, Any]
_MOST_PHRASES, _MOST_ITEMS, _MOST_CHARACTERS = 5, 10, 200
_RAISES, _LOWERS = (96, 170, 255), (255, 140, 80)  # told apart by colour-blind readers too


class Section(NamedTuple):
    heading: str
    entries: list[tuple[str, float]]
    is_prose: bool = False

    def coloured(self) -> Iterator[tuple[str, float, str]]:
        """Each entry, with a colour as strong as its share of the largest amount."""
        largest = max(abs(amount) for _, amount in self.entries) or 1
        for text, amount in self.entries:
            tint = _RAISES if amount > 0 else _LOWERS
            mixed = (round(255 - (255 - c) * abs(amount) / largest) for c in tint)
            yield printable(text), amount, "#{:02x}{:02x}{:02x}".format(*mixed)


def print_explanation(explanation: Explanation, console: Console) -> None:
    console.print(Text(headline(explanation), "bold"))
    for section in _sections(explanation):
        console.print(Text(f"\n{section.heading}", "bold"))
        if section.is_prose:
            words = (Text(text, f"black on {colour}") for text, _, colour in section.coloured())
            console.print(Text(" ").join(words))
            continue
        table = Table.grid(padding=(0, 2))
        for text, amount, colour in section.coloured():
            table.add_row(Text(f"{amount:+.3f}", f"black on {colour}"), Text(text))
        console.print(table)


def as_page(explanation: Explanation) -> str:
    return page(headline(explanation), as_html(explanation, "h2"))


def as_html(explanation: Explanation, heading: str) -> str:
    sections = []
    for section in _sections(explanation):
        entries = [(html.escape(t), a, f'style="background:{c}"') for t, a, c in section.coloured()]
        if section.is_prose:
            spans = (f'<span {style} title="{a:+.4f}">{text}</span>' for text, a, style in entries)
            body = f'<p dir="auto">{" ".join(spans)}</p>'
        else:
            rows = (f'<tr><td {s}>{a:+.3f}</td><td dir="auto">{t}</td></tr>' for t, a, s in entries)
            body = f"<table class=amounts>{''.join(rows)}</table>"
        sections.append(f"<{heading}>{html.escape(section.heading)}</{heading}>\n{body}")
    return "\n".join(sections)


def headline(result: Explanation) -> str:
    user = result["user_id"] + (" (unknown)" if result["unknown_user"] else "")
    item = _item_name(result) + (" (unknown)" if result["unknown_item"] else "")
    stars = f"{result['prediction']:.2f} stars"
    if result["kind"] == "review":
        return printable(f"{result['model_uri']} gives {stars} to {user}'s review of {item}")
    place = f"ranks {item} number {result['rank']:,}" if result["rank"] else f"scores {item}"
    reviewed = "" if result["rank"] else ", who has reviewed it already"
    return printable(f"{result['model_uri']} {place} for {user}{reviewed}, and expects {stars}")


def _sections(result: Explanation) -> list[Section]:
    def entries(rows: list[dict[str, Any]]) -> list[tuple[str, float]]:
        return [(row["text"], row["amount"]) for row in rows]

    sentences, parts = result.get("sentences", []), list(result["parts"].items())
    if result["kind"] == "review":
        phrases = result.get("phrases", [])
        part = "Global" if "global" in result["parts"] else "Review's"
        how = "exact" if result.get("sentences_exact") else "sampled"
        sections = [
            Section("Parts of the rating", parts),
            Section("Local part, by word", entries(result.get("words", [])), is_prose=True),
            Section(
                "Phrases that raised it", entries(_apart([p for p in phrases if p["amount"] > 0]))
            ),
            Section(
                "Phrases that lowered it", entries(_apart([p for p in phrases if p["amount"] < 0]))
            ),
            Section(f"{part} part, by sentence ({how} Shapley values)", entries(sentences)),
        ]
    else:
        earlier = [(_item_name(e), e["amount"]) for e in result.get("earlier_items", [])]
        sections = [
            Section(f"Parts of the score, {result['score']:.3f}", parts),
            Section("What the user's earlier items add", earlier[:_MOST_ITEMS]),
            Section("The user wrote", entries([s for s in sentences if s["source"] == "user"])),
            Section(
                "Others wrote of the item", entries([s for s in sentences if s["source"] == "item"])
            ),
        ]
        for heading, clues in result["evidence"].items():
            sections.append(Section(heading, [(_clue(clue), clue["amount"]) for clue in clues]))
    return [section for section in sections if section.entries]


def _apart(phrases: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The first few phrases that share no word."""
    chosen, covered = [], set[int]()
    for phrase in phrases:
        if covered.isdisjoint(places := range(*phrase["span"])):
            chosen.append(phrase)
            covered.update(places)
    return chosen[:_MOST_PHRASES]


def _clue(clue: dict[str, Any]) -> str:
    if "user_id" not in clue:
        return clue["text"]
    remark = clue["text"] or textwrap.shorten(clue["review"] or "", _MOST_CHARACTERS)
    return f"{clue['user_id']} on {_item_name(clue)}: {remark}"


def _item_name(entry: dict[str, Any]) -> str:
    return f"{entry['title']} ({entry['item_id']})" if entry.get("title") else entry["item_id"]
