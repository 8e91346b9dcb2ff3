"""BERT's forward pass over texts laid end to end, so that no compute goes to padding."""

from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_FIRST_POSITION_FOLLOWS_PADDING = {"roberta", "xlm-roberta", "camembert"}
# On a CPU, PyTorch's fused attention multiplies at float32's speed. Past this many tokens, two
# plain 16-bit products are quicker.
_SHORT_TEXT = 56


def supports(config: Any) -> bool:
    return (
        config.model_type in {"bert", *_FIRST_POSITION_FOLLOWS_PADDING}
        and config.hidden_act == "gelu"
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and not getattr(config, "is_decoder", False)
    )


class PackedBert:
    """Matrix products run in `dtype`; residuals and normalisation stay in float32."""

    def __init__(self, model: Any, depth: int, dtype: torch.dtype) -> None:
        config = model.config
        self.embeddings = model.embeddings
        self.blocks = [
            _Block(layer, config.num_attention_heads, dtype)
            for layer in model.encoder.layer[:depth]
        ]
        follows_padding = config.model_type in _FIRST_POSITION_FOLLOWS_PADDING
        self.first_position = config.pad_token_id + 1 if follows_padding else 0

    def layers(self, texts: list[list[int]], first_only: bool) -> Iterator[tuple[Tensor, Tensor]]:
        """Each layer's states, and the row at which each text starts.

        With `first_only`, the last layer computes nothing but the texts' first tokens.
        """
        device = self.embeddings.word_embeddings.weight.device
        lengths = torch.tensor([len(text) for text in texts])
        starts = lengths.cumsum(0) - lengths
        ids = torch.tensor(list(chain.from_iterable(texts)))
        positions = torch.arange(len(ids)) - starts.repeat_interleave(lengths) + self.first_position
        ids, positions, starts = ids.to(device), positions.to(device), starts.to(device)
        states = self.embeddings(
            input_ids=ids[None],
            position_ids=positions[None],
            token_type_ids=torch.zeros_like(ids)[None],
        )[0]
        runs = [(len(list(run)), length) for length, run in groupby(map(len, texts))]
        for block in self.blocks:
            if first_only and block is self.blocks[-1]:
                yield block(states, runs, only=starts), torch.arange(len(texts), device=device)
            else:
                states = block(states, runs)
                yield states, starts


class _Block:
    def __init__(self, layer: Any, heads: int, dtype: torch.dtype) -> None:
        attention = layer.attention.self
        self.heads, self.dtype = heads, dtype
        self.query = _Linear([attention.query], dtype)
        self.key_value = _Linear([attention.key, attention.value], dtype)
        self.mix = _Linear([layer.attention.output.dense], dtype)
        self.expand = _Linear([layer.intermediate.dense], dtype, gelu=True)
        self.shrink = _Linear([layer.output.dense], dtype)
        self.first_norm = layer.attention.output.LayerNorm
        self.second_norm = layer.output.LayerNorm

    def __call__(
        self, states: Tensor, runs: list[tuple[int, int]], only: Tensor | None = None
    ) -> Tensor:
        inputs = states.to(self.dtype)
        key_values = self.key_value(inputs).split([count * length for count, length in runs])
        if only is not None:
            states, inputs = states[only], inputs[only]
        queries = self.query(inputs).split(
            [count * (length if only is None else 1) for count, length in runs]
        )
        # Texts of one length form a run, which attends as an ordinary batch without a mask.
        attended = [
            self._attend(query, key_value, count)
            for query, key_value, (count, _) in zip(queries, key_values, runs, strict=True)
        ]
        states = self.first_norm(states + self.mix(torch.cat(attended)))
        return self.second_norm(states + self.shrink(self.expand(states.to(self.dtype))))

    def _attend(self, query: Tensor, key_value: Tensor, count: int) -> Tensor:
        size = query.shape[1] // self.heads
        key, value = key_value.view(count, -1, 2, self.heads, size).permute(2, 0, 3, 1, 4)
        by_head = query.view(count, -1, self.heads, size).transpose(1, 2)
        if query.is_cpu and self.dtype != torch.float32 and key.shape[2] > _SHORT_TEXT:
            attended = ((by_head * size**-0.5) @ key.mT).softmax(-1) @ value
        else:
            attended = F.scaled_dot_product_attention(by_head, key, value)
        return attended.transpose(1, 2).flatten(0, 1).flatten(1)


class _Linear:
    """Several linear layers as one product. On a CPU, oneDNN packs the weights once."""

    def __init__(self, layers: list[Any], dtype: torch.dtype, gelu: bool = False) -> None:
        self.weight = torch.cat([layer.weight for layer in layers]).to(dtype)
        self.bias = torch.cat([layer.bias for layer in layers]).to(dtype)
        self.gelu = gelu
        if self.weight.is_cpu and dtype != torch.float32:
            self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, 1024)

    def __call__(self, inputs: Tensor) -> Tensor:
        if self.weight.is_mkldnn:
            activation: tuple[Any, ...] = ("gelu", [], "none") if self.gelu else ("none", [], "")
            return torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, *activation)
        outputs = F.linear(inputs, self.weight, self.bias)
        return torch.ops.aten.gelu_(outputs) if self.gelu else outputs
