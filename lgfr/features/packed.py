"""BERT's forward pass over texts laid end to end, so that no compute goes to padding."""

from collections.abc import Iterator
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention.varlen import varlen_attn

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


class _Layout(NamedTuple):
    """Where the texts lie among a batch's rows."""

    runs: list[tuple[int, int]]  # (how many texts, their length), longest first
    bounds: Tensor  # each text's first row, and the last one's end


class PackedBert:
    """Matrix products run in `dtype`. Bfloat16 is too coarse for the residuals and their norms."""

    def __init__(self, model: Any, depth: int, dtype: torch.dtype) -> None:
        config = model.config
        self.embeddings = model.embeddings
        self.state_dtype = torch.float32 if dtype == torch.bfloat16 else dtype
        self.blocks = [
            _Block(layer.to(self.state_dtype), config.num_attention_heads, dtype)
            for layer in model.encoder.layer[:depth]
        ]
        follows_padding = config.model_type in _FIRST_POSITION_FOLLOWS_PADDING
        self.first_position = config.pad_token_id + 1 if follows_padding else 0

    def layers(self, texts: list[list[int]], first_only: bool) -> Iterator[tuple[Tensor, Tensor]]:
        """Each layer's states, and the row at which each text starts. Texts come longest first.

        With `first_only`, the last layer computes nothing but the texts' first tokens.
        """
        device = self.embeddings.word_embeddings.weight.device
        lengths = np.array([len(text) for text in texts])
        edges = np.append(0, lengths.cumsum())
        tokens = np.fromiter(chain.from_iterable(texts), np.int32, edges[-1])
        places = np.arange(len(tokens)) - edges[:-1].repeat(lengths) + self.first_position
        # One transfer, since each makes the processor wait for a GPU.
        sent = torch.from_numpy(np.concatenate([tokens, places, edges], dtype=np.int32)).to(device)
        ids, positions, bounds = sent.split([len(tokens), len(tokens), len(edges)])
        states = self.embeddings(
            input_ids=ids[None],
            position_ids=positions[None],
            token_type_ids=torch.zeros_like(ids)[None],
        )[0].to(self.state_dtype)
        runs = [(len(list(run)), length) for length, run in groupby(map(len, texts))]
        for block in self.blocks:
            firsts = first_only and block is self.blocks[-1]
            states = block(states, _Layout(runs, bounds), firsts)
            yield states, torch.arange(len(texts), device=device) if firsts else bounds[:-1].long()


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
        weight = attention.query.weight
        self.has_flash_attention = (
            weight.is_cuda
            and dtype != torch.float32
            and torch.cuda.get_device_capability(weight.device) >= (8, 0)
            and len(weight) // heads % 8 == 0
        )

    def __call__(self, states: Tensor, layout: _Layout, firsts: bool) -> Tensor:
        inputs = states.to(self.dtype)
        key_value = self.key_value(inputs)
        if firsts:
            states, inputs = states[layout.bounds[:-1]], inputs[layout.bounds[:-1]]
        attend = self._attend_at_once if self.has_flash_attention else self._attend_by_run
        attended = attend(self.query(inputs), key_value, layout, firsts)
        states = self.first_norm(states + self.mix(attended))
        return self.second_norm(states + self.shrink(self.expand(states.to(self.dtype))))

    def _attend_at_once(
        self, query: Tensor, key_value: Tensor, layout: _Layout, firsts: bool
    ) -> Tensor:
        bounds, longest = layout.bounds, layout.runs[0][1]
        key, value = key_value.unflatten(1, (2, self.heads, -1)).unbind(1)
        asking = torch.arange(len(bounds), out=torch.empty_like(bounds)) if firsts else bounds
        by_head = query.unflatten(1, (self.heads, -1))
        attended: Any = varlen_attn(by_head, key, value, asking, bounds, longest, longest)
        return attended.flatten(1)

    def _attend_by_run(
        self, query: Tensor, key_value: Tensor, layout: _Layout, firsts: bool
    ) -> Tensor:
        """Texts of one length form a run, which attends as an ordinary batch without a mask."""
        counts, rows = [n for n, _ in layout.runs], [n * length for n, length in layout.runs]
        queries = query.split(counts if firsts else rows)
        return torch.cat(
            list(map(self._attend, queries, key_value.split(rows), counts, strict=False))
        )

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
        if self.gelu and inputs.is_cuda and inputs.dtype != torch.float32:
            # cuBLAS applies GELU as it writes the product. Its tanh form is within 0.0005.
            return torch._addmm_activation(self.bias, inputs, self.weight.T, use_gelu=True)
        outputs = F.linear(inputs, self.weight, self.bias)
        return torch.ops.aten.gelu_(outputs) if self.gelu else outputs
