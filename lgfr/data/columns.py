"""Which of a file's columns is the user, the item, the rating, the text, the time, the title."""

from __future__ import annotations

import re

from lgfr.errors import LgfrError

FILE_NAME = "@file"  # stands for a column that holds the file's name
ROLES = ("user", "item", "rating", "text", "time", "title")
_OPTIONAL = ("time", "title")

# Published data sets, in the order of ROLES. All are rated 1 to 5.
_KNOWN_FORMATS = (
    "user_id parent_asin rating text timestamp title",  # Amazon 2023
    "reviewerID asin overall reviewText unixReviewTime summary",  # Amazon 2014 and 2018
    "reviewerID itemID rating reviewText unixReviewTime summary",  # UCSD's anonymised dumps
    "customer_id product_id star_rating review_body review_date review_headline",  # Amazon US
    "UserId ProductId Score Text Time Summary",  # Amazon Fine Food
    "user_id business_id stars text date",  # Yelp
)
_KNOWN_SCALE = (1.0, 5.0)

# An id column is preferred to a name column; two candidates in one tier are ambiguous.
_USUAL_NAMES = {
    "user": (
        "userid reviewerid customerid authorid memberid uid",
        "user username reviewer customer author reviewername",
    ),
    "item": (
        "parentasin",
        "itemid productid asin businessid movieid filmid bookid hotelid appid gameid sku",
        "item product business movie film book hotel",
    ),
    "rating": ("rating overall stars starrating score reviewrating reviewscore ratings",),
    "text": ("text reviewtext review reviewbody body comment comments content reviews",),
    "time": (
        "unixreviewtime timestamp unixtime",
        "time date datetime reviewtime reviewdate createdat",
    ),
    "title": ("reviewtitle reviewheadline headline summary", "title"),
}


def parse_choice(choice: str | dict[str, str]) -> dict[str, str]:
    """Read --columns. An empty name means that the file has no such column."""
    if isinstance(choice, str):
        pairs = [pair.partition("=") for pair in re.split(r",(?=\s*\w+=)", choice) if pair]
        choice = {(role if equals else f"{role}…").strip(): n.strip() for role, equals, n in pairs}
    if unknown := choice.keys() - set(ROLES):
        raise LgfrError(
            f"--columns has '{unknown.pop()}'. Write ROLE=COLUMN pairs, such as "
            f"user=name,item=film; the roles are {', '.join(ROLES)}."
        )
    return choice


def count_roles(header: list[str], chosen: dict[str, str]) -> int:
    """How much a row looks like a header."""
    return sum(bool(_candidates(role, header, chosen)) for role in ROLES)


def assign_roles(
    header: list[str], chosen: dict[str, str], file: str
) -> tuple[dict[str, str], tuple[float, float] | None]:
    """Each role's column, and the rating scale if the file is of a published format."""
    scale, known = None, {}
    for names in map(str.split, _KNOWN_FORMATS):
        if set(names[:4]) <= set(header):
            known = {r: name for r, name in zip(ROLES, names, strict=False) if name in header}
            scale = _KNOWN_SCALE if chosen.get("rating", names[2]) == names[2] else None
            break
    chosen = {role: name for role, name in known.items() if name not in chosen.values()} | chosen
    roles = {}
    for role in ROLES:
        candidates = (
            [FILE_NAME] if chosen.get(role) == FILE_NAME else _candidates(role, header, chosen)
        )
        if len(candidates) == 1:
            roles[role] = candidates[0]
        elif candidates and role != "title":
            raise LgfrError(
                f"In {file}, the {role} could be any of the columns {', '.join(candidates)}. "
                f"Choose one with --columns {role}=NAME."
            )
        elif chosen.get(role) or not (role in _OPTIONAL or (role == "text" and role in chosen)):
            missing = f"column '{chosen[role]}'" if chosen.get(role) else f"{role} column"
            hint = f" (or item={FILE_NAME} for the file's name)" if role == "item" else ""
            raise LgfrError(
                f"{file} has no {missing}. Its columns are: {', '.join(header)[:600]}. "
                f"Name the right one with --columns {role}=NAME{hint}."
            )
    return roles, scale


def _candidates(role: str, header: list[str], chosen: dict[str, str]) -> list[str]:
    if role in chosen:
        exact = [name for name in header if name and name == chosen[role]]
        return exact or [n for n in header if n and _simplify(n) == _simplify(chosen[role])]
    free = [name for name in header if name not in chosen.values()]
    tiers = ([n for n in free if _simplify(n) in tier.split()] for tier in _USUAL_NAMES[role])
    return next(filter(None, tiers), [])


def _simplify(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
