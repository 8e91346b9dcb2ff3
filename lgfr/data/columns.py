"""Which of a file's columns is the user, the item, the rating, the text, and so on."""

import re
from collections.abc import Callable
from typing import NamedTuple

from lgfr.errors import LgfrError

FILE_NAME = "@file"  # stands for a column that holds the file's name
_REVIEW_ROLES = ("user", "item", "rating", "text", "time", "title")

# Published data sets, in the order of those roles. All are rated 1 to 5.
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


class Layout(NamedTuple):
    """The roles that one kind of file has. `ROLE=` declares that a waivable one is absent."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    waivable: tuple[str, ...] = ()
    names: dict[str, tuple[str, ...]] = _USUAL_NAMES
    flag: str = "--columns"

    @property
    def roles(self) -> tuple[str, ...]:
        return self.required + self.optional

    def parse_choice(self, choice: str | dict[str, str]) -> dict[str, str]:
        """Read the flag. An empty name means that the file has no such column."""
        if isinstance(choice, str):
            pairs = [pair.partition("=") for pair in re.split(r",(?=\s*\w+=)", choice) if pair]
            choice = {(r if equals else f"{r}…").strip(): name.strip() for r, equals, name in pairs}
        if unknown := choice.keys() - self.names.keys():
            raise LgfrError(
                f"{self.flag} has '{unknown.pop()}'. Write ROLE=COLUMN pairs, such as "
                f"item=film; the roles are {', '.join(self.names)}."
            )
        return choice

    def count_roles(self, header: list[str], chosen: dict[str, str]) -> int:
        """How much a row looks like a header."""
        return sum(bool(self._candidates(role, header, chosen)) for role in self.roles)

    def assign_roles(
        self, header: list[str], chosen: dict[str, str], file: str
    ) -> tuple[dict[str, str], tuple[float, float] | None]:
        """Each role's column, and the rating scale if the file is of a published format."""
        known, scale = _published_format(header, chosen)
        chosen = {r: name for r, name in known.items() if name not in chosen.values()} | chosen
        roles = {}
        for role in self.roles:
            from_name = chosen.get(role) == FILE_NAME
            candidates = [FILE_NAME] if from_name else self._candidates(role, header, chosen)
            may_lack = role in self.optional or (role in self.waivable and role in chosen)
            if len(candidates) == 1:
                roles[role] = candidates[0]
            elif not self.flag:
                raise LgfrError(f"{file} must have the columns {', '.join(self.required)}.")
            elif candidates and role != "title":
                raise LgfrError(
                    f"In {file}, the {role} could be any of the columns {', '.join(candidates)}. "
                    f"Choose one with {self.flag} {role}=NAME."
                )
            elif chosen.get(role) or not may_lack:
                missing = f"column '{chosen[role]}'" if chosen.get(role) else f"{role} column"
                hint = f" (or item={FILE_NAME} for the file's name)" if role == "item" else ""
                hint += f", or declare none with {role}=" if role in self.waivable else ""
                raise LgfrError(
                    f"{file} has no {missing}. Its columns are: {', '.join(header)[:600]}. "
                    f"Name the right one with {self.flag} {role}=NAME{hint}."
                )
        return roles, scale

    def _candidates(self, role: str, header: list[str], chosen: dict[str, str]) -> list[str]:
        if role in chosen:
            exact = [name for name in header if name and name == chosen[role]]
            return exact or [n for n in header if n and _simplify(n) == _simplify(chosen[role])]
        free = [name for name in header if name not in chosen.values()]
        tiers = ([n for n in free if _simplify(n) in tier.split()] for tier in self.names[role])
        return next(filter(None, tiers), [])


REVIEWS = Layout(_REVIEW_ROLES[:4], _REVIEW_ROLES[4:], waivable=("text",))
PAIRS = Layout(("user", "item"), ("rating",))
UNRATED_REVIEWS = Layout(("user", "item", "text"), ("rating", "title"), waivable=("user", "item"))
METADATA = Layout(
    ("item",),
    ("title", "category"),
    names={
        "item": (*_USUAL_NAMES["item"], "id"),
        "title": ("title producttitle itemtitle", "name productname itemname"),
        "category": ("categories", "category productcategory genre genres", "maincategory maincat"),
    },
    flag="--item-columns",
)
CLICKS = Layout(
    ("user", "item", "clicked"),
    names={role: _USUAL_NAMES[role] for role in ("user", "item")}
    | {"clicked": ("clicked click isclick isclicked consumed",)},
    flag="--click-columns",
)
OPINIONS = Layout(
    ("user", "item", "aspect", "polarity"),
    names={role: _USUAL_NAMES[role] for role in ("user", "item")}
    | {"aspect": ("aspect feature",), "polarity": ("polarity sentiment",)},
    flag="",
)


def unique_names(names: list[str], key: Callable[[str], str] = str) -> list[str]:
    """Rename a header's blank columns, and those that repeat an earlier one's `key`."""
    taken, used, unique = set(map(key, names)), {""}, []
    for place, name in enumerate(names, start=1):
        if key(name) in used:
            name = f"{name or 'column'}_{place}"
            while key(name) in taken or key(name) in used:
                name += "_"
        used.add(key(name))
        unique.append(name)
    return unique


def _published_format(
    header: list[str], chosen: dict[str, str]
) -> tuple[dict[str, str], tuple[float, float] | None]:
    for names in map(str.split, _KNOWN_FORMATS):
        if set(names[:4]) <= set(header):
            known = {r: n for r, n in zip(_REVIEW_ROLES, names, strict=False) if n in header}
            return known, _KNOWN_SCALE if chosen.get("rating", names[2]) == names[2] else None
    return {}, None


def _simplify(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
