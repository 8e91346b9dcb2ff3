import gzip
import json

import numpy as np
import pytest
import torch
import transformers

from benchmarks.common import centred_cosines
from lgfr import LgfrError
from lgfr.features.encoder import Encoder, fastest_dtype
from lgfr.features.recipe import EncoderSettings, Recipe
from tests.helpers import generated_texts, make_encoder


def stock_states(recipe, texts):
    """Every layer's states from Transformers in float32, one text at a time."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(recipe.folder())
    model = transformers.AutoModel.from_pretrained(recipe.folder(), dtype=torch.float32).eval()
    for text in texts:
        ids = tokenizer(text, truncation=True, max_length=recipe.max_tokens)["input_ids"]
        with torch.inference_mode():
            yield [
                s[0].numpy()
                for s in model(torch.tensor([ids]), output_hidden_states=True).hidden_states
            ]


@pytest.fixture(scope="module", params=["generated", "real"])
def roberta_case(request):
    texts = ["Fine.", *generated_texts(10, words=20), "long " * 600]
    if request.param == "real":
        name = request.getfixturevalue("sample_data") / "reviews_Musical_Instruments_5.json.gz"
        with gzip.open(name) as lines:
            texts = [json.loads(line)["reviewText"] for line in list(lines)[::500]]
    recipe = Recipe.resolve(EncoderSettings())
    return recipe, texts, np.stack([states[-1][0] for states in stock_states(recipe, texts)])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_roberta_agrees_with_stock_transformers(roberta_case, dtype):
    if dtype not in (torch.float32, fastest_dtype(torch.device("cpu"))):
        pytest.skip("this processor has no bfloat16 instructions")
    recipe, texts, reference = roberta_case
    cosines = centred_cosines(Encoder(recipe, "cpu", dtype).encode(texts), reference)
    assert cosines.mean() >= 0.995
    assert cosines.min() >= 0.97


@pytest.mark.parametrize("kind", ["roberta", "bert", "distilbert"])
def test_layers_and_pooling_of_each_kind_of_encoder(kind, tmp_path):
    folder = str(make_encoder(tmp_path, kind))
    texts = ["", "Same size", "Same size", *generated_texts(30), "long " * 300]
    both = Encoder.load(encoder=folder, encoder_layers=(1, -1), pooling="both")
    states = list(stock_states(both.recipe, texts))
    expected = [np.concatenate([s[1][0], s[1].mean(0), s[2][0], s[2].mean(0)]) for s in states]
    in_float32 = Encoder(both.recipe, dtype=torch.float32)
    np.testing.assert_allclose(in_float32.encode(texts), expected, atol=4e-3)
    first = Encoder(Recipe.resolve(EncoderSettings(encoder=folder)), dtype=torch.float32)
    np.testing.assert_allclose(first.encode(texts), [s[2][0] for s in states], atol=4e-3)


def test_running_out_of_memory_halves_the_batch(tiny_encoder):
    encoder = Encoder(Recipe.resolve(EncoderSettings(encoder=tiny_encoder)), dtype=torch.float32)
    texts = generated_texts(40)
    expected, encode_batch = encoder.encode(texts), encoder._encode_batch

    def with_little_memory(batch):
        if sum(map(len, batch)) > 300:
            raise torch.OutOfMemoryError
        return encode_batch(batch)

    encoder._encode_batch = with_little_memory
    np.testing.assert_allclose(encoder.encode(texts), expected, atol=4e-3)


def test_a_review_cannot_spell_control_tokens(tiny_encoder):
    (tokens,) = Encoder.load(encoder=tiny_encoder).tokenize(["a <pad> b </s> c"])
    assert min(tokens[1:-1]) > 3


def test_the_key_follows_the_weights_and_settings_but_not_the_path(tiny_encoder, tmp_path):
    def key(**settings):
        return Recipe.resolve(EncoderSettings(**{"encoder": tiny_encoder} | settings)).key

    (tmp_path / "same").mkdir()
    (tmp_path / "other").mkdir()
    assert key() == key(encoder=str(make_encoder(tmp_path / "same"))) == key(encoder_layers=(2,))
    others = [
        key(encoder=str(make_encoder(tmp_path / "other", initializer_range=0.1))),
        key(encoder_layers=(1,)),
        key(pooling="mean"),
        key(max_tokens=20),
        key(strip_stop_words=True),
    ]
    assert len({key(), *others}) == 6


def test_a_folder_without_a_model_is_refused(tmp_path):
    with pytest.raises(LgfrError, match="no config.json"):
        Recipe.resolve(EncoderSettings(encoder=str(tmp_path)))
