"""Settings that several models share, so that a name means the same in all."""

from typing import Annotated

from lgfr.settings import Sizes, about

_WIDE = (0.1, 0.3, 3, 10)

Factors = Annotated[int, about("size of a user's or item's vector", (8, 16, 32, 64), ge=0, le=1024)]
VectorSize = Annotated[int, about("size of a user's or item's vector", (8, 16, 32, 64), ge=1)]
Penalty = Annotated[float, about("weight of the squared parameters", times=_WIDE, gt=0)]
ItemPenalty = Annotated[
    float, about("how closely an item's vector keeps to that of its text", times=_WIDE, gt=0)
]
TextWeight = Annotated[float, about("weight of the text's loss", times=_WIDE, ge=0)]
Sweeps = Annotated[int, about("passes over the ratings", (10, 20, 50), ge=1)]
Rate = Annotated[float, about("size of a gradient step", times=(0.3, 3), gt=0)]
Centre = Annotated[bool, about("fit the ratings less their mean")]
TopicCount = Annotated[int, about("how many topics", (5, 10, 20, 40), ge=1, le=1024)]
AspectCount = Annotated[int, about("how many aspects", (3, 5, 10), ge=1, le=100)]
Dropout = Annotated[float, about("share of units hidden in training", (0.1, 0.3, 0.5), ge=0, lt=1)]
Layers = Annotated[Sizes, about("widths of the hidden layers")]
Filters = Annotated[int, about("CNN filters per width", ge=1)]
FilterWidths = Annotated[Sizes, about("words per CNN window", min_length=1)]
WordSize = Annotated[int, about("size of a word's trained vector", ge=1)]
ProfileWords = Annotated[int, about("how many words of a profile are read", ge=1, le=10_000)]
MachineRank = Annotated[int, about("factors of the factorisation machine", ge=1)]
AttentionSize = Annotated[int, about("width of the attention layer", ge=1)]
BiasPenalty = Annotated[float, about("weight of the squared biases", times=(0.3, 3), gt=0)]
