"""Made-up reviews in Amazon 2023's format, for demos, tests and benchmarks."""

import base64
from collections.abc import Iterator
from itertools import product

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lgfr.settings import GenerateSettings

# One list for each number of stars.
_OPINIONS = [
    words.split()
    for words in (
        "terrible awful useless broken worst junk refund defective horrible waste garbage failed",
        "poor flimsy disappointing weak returned annoying cheaply noisy overpriced loose bad dull",
        "okay average decent fair adequate mixed passable ordinary acceptable basic plain middling",
        "good solid nice handy reliable pleased sturdy useful comfortable happy neat worthwhile",
        "excellent perfect love superb amazing best flawless wonderful fantastic great ideal joy",
    )
]
_COMMON = """
    the and I it a to is for this of with my in was that but on have so they as not are you one
    use works price sound quality time bought size fit cable strings guitar case box battery
    screen stand strap pedal tone volume light colour material handle cover button switch week
    month year day home work travel gift daughter son friend kitchen office studio delivery
    package manual setup finish weight shape design model brand version part piece set pair
    arrived ordered tried used needed expected looks feels sounds holds plays fits keeps comes
    still again really quite just after before every first second small large long new old
""".split()  # noqa: SIM905
_RARE = [
    "".join(parts)
    for parts in product(
        [c + v for c in "bdfgklmnprstvz" for v in "aeiou"],
        ["", *(c + v for c in "lmnrstv" for v in "aeio")],
        ["n", "r", "s", "l", "x", "t", "ck", "nd", "ter", "ble", "ing", "ed", "ly", "ton"],
    )
]
_OPINION_SHARE = 0.18
_BLOCK_ROWS = 20_000
_YEAR_2010_MS, _YEAR_2023_MS = 1_262_304_000_000, 1_672_531_200_000


def generate_lines(settings: GenerateSettings) -> Iterator[bytes]:
    """Blocks of JSON lines. Users, items, words and lengths all have long tails."""
    random = np.random.default_rng(settings.seed)
    user_count = settings.users or max(1, settings.rows // 8)
    users = _Population(random, user_count, "A", settings.user_skew, 0.5)
    items = _Population(random, settings.items or settings.rows // 20 + 300, "B", 1.3, 0.4)
    neutral = _COMMON + random.permutation(_RARE).tolist()
    lexicon = pa.array(neutral + [word for words in _OPINIONS for word in words])
    zipf = 1 / (np.arange(len(neutral)) + 2.7) ** 1.2
    word_table = np.searchsorted(np.cumsum(zipf / zipf.sum()), random.random(1 << 21) * 0.999999)
    encoder = msgspec.json.Encoder()
    for start in range(0, settings.rows, _BLOCK_ROWS):
        size = min(_BLOCK_ROWS, settings.rows - start)
        user, item = users.draw(size), items.draw(size)
        taste = 4.1 + users.bias[user] + items.bias[item] + random.normal(0, 1.0, size)
        stars = np.clip(np.rint(taste), 1, 5)
        lengths = random.lognormal(np.log(settings.words) - 0.4, 0.9, size).astype(int) + 1
        words = word_table[random.integers(len(word_table), size=lengths.sum())]
        opinion = np.flatnonzero(random.random(len(words)) < _OPINION_SHARE)
        mood = np.repeat(stars, lengths)[opinion] + random.normal(0, 0.8, len(opinion))
        per_star = len(_OPINIONS[0])
        words[opinion] = len(neutral) + (np.clip(np.rint(mood), 1, 5) - 1) * per_star
        words[opinion] += random.integers(per_star, size=len(opinion))
        offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
        texts = pc.binary_join(pa.ListArray.from_arrays(offsets, lexicon.take(words)), " ")
        rows = zip(
            stars.tolist(),
            texts.to_numpy(zero_copy_only=False),
            random.random(size).tolist(),
            users.ids(user, 28),
            items.ids(item, 10),
            random.integers(_YEAR_2010_MS, _YEAR_2023_MS, size).tolist(),
            strict=True,
        )
        yield encoder.encode_lines([_review(*row) for row in rows])


def _review(stars: float, text: str, luck: float, user: str, item: str, time: int) -> dict:
    if luck < 0.1:  # about as many real reviews hold markup
        text = text.replace(" and ", ".<br /><br />And ", 1).replace(" with ", " &amp; ", 1)
    return {
        "rating": stars,
        "title": _OPINIONS[int(stars) - 1][int(luck * 12)].title(),
        "text": f"{text[0].upper()}{text[1:]}.",
        "images": [],
        "asin": item,
        "parent_asin": item,
        "user_id": user,
        "timestamp": time,
        "helpful_vote": int(0.3 / (luck + 0.01)),
        "verified_purchase": luck < 0.9,
    }


class _Population:
    """Users or items, each with an id, a log-normal share of the reviews and a rating bias."""

    def __init__(
        self, random: np.random.Generator, size: int, prefix: str, skew: float, spread: float
    ) -> None:
        self.random, self.prefix = random, prefix
        self.shares = random.lognormal(0, skew, size).cumsum()
        self.bias = random.normal(0, spread, size)
        self.codes = np.frombuffer(base64.b32encode(random.bytes(20 * size)), "S32")

    def draw(self, count: int) -> np.ndarray:
        return np.searchsorted(self.shares, self.random.random(count) * self.shares[-1])

    def ids(self, members: np.ndarray, length: int) -> list[str]:
        return [self.prefix + code[: length - 1].decode() for code in self.codes[members].tolist()]
