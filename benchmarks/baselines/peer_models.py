"""Cornac's and Surprise's models, under lgfr's settings: ROWS.npz MODEL SETTINGS_JSON.

Prints each peer's seconds and its RMSE on all test rows, pooled. Building a peer's data set from
the rows is not timed. A network's seconds are those of an epoch after its first.
"""

import json
import sys
import time
from functools import partial

import numpy as np
import surprise
from cornac import data, models

given, name, ours = dict(np.load(sys.argv[1])), sys.argv[2], json.loads(sys.argv[3])
train = list(zip(*(given[key].tolist() for key in ("user", "item", "rating")), strict=True))
test = list(zip(given["test_user"].tolist(), given["test_item"].tolist(), strict=True))


def result(seconds, predicted):
    errors = np.clip(np.ravel(predicted), *given["scale"]) - given["test_rating"]
    return {"seconds": seconds, "rmse": float(np.sqrt(np.mean(errors**2)))}


def with_surprise(model):
    reader = surprise.Reader(rating_scale=tuple(given["scale"]))
    rows = surprise.Dataset(reader).construct_trainset([(*row, None) for row in train])
    began = time.perf_counter()
    model.fit(rows)
    predicted = [model.predict(*pair).est for pair in test]
    return result(time.perf_counter() - began, predicted)


def with_cornac(model, modality=None, epochs=None):
    """`epochs` names a network's setting for them."""
    rows = data.Dataset.from_uir(train, seed=0)
    if modality:
        maps = {"uid_map": rows.uid_map, "iid_map": rows.iid_map, "dok_matrix": rows.dok_matrix}
        kind, made = modality()
        made.build(id_map=rows.iid_map, **maps)
        rows.add_modalities(**{kind: made})
    pairs = [
        (rows.uid_map.get(u, rows.num_users), rows.iid_map.get(i, rows.num_items)) for u, i in test
    ]
    if epochs:
        starts, batches = [], rows.uir_iter
        rows.uir_iter = lambda *a, **k: starts.append(time.perf_counter()) or batches(*a, **k)
        setattr(model, epochs, max(ours["epochs"], 3))
    began = time.perf_counter()
    model.fit(rows)
    predicted = [float(np.ravel(model.rate(*pair))[0]) for pair in pairs]
    seconds = np.median(np.diff(starts)[1:]) if epochs else time.perf_counter() - began
    return result(seconds, predicted)


def texts():
    words = np.split(given["words"], given["lengths"].cumsum()[:-1])
    return [" ".join(f"w{word}" for word in review.tolist() if word) for review in words]


def reading():
    return {
        "tokenizer": data.text.BaseTokenizer(pre_rules=[]),
        "max_vocab": ours["vocabulary_size"],
    }


def item_text():
    documents = {}
    for (_, item, _), text in zip(train, texts(), strict=True):
        documents.setdefault(item, []).append(text)
    corpus = [" ".join(parts) for parts in documents.values()]
    return "item_text", data.TextModality(corpus, list(documents), **reading())


def review_text():
    reviews = [(user, item, text) for (user, item, _), text in zip(train, texts(), strict=True)]
    return "review_text", data.ReviewModality(reviews, **reading())


def sentiment():
    reviews = {}
    for user, item, aspect, polarity in given["mentions"].astype(int).tolist():
        reviews.setdefault((user, item), []).append((aspect, polarity, polarity))
    return "sentiment", data.SentimentModality(data=[(*pair, r) for pair, r in reviews.items()])


def review_network(kind):
    return {"Cornac": with_cornac(kind(verbose=False, seed=0), review_text, "max_iter")}


def peers():
    k, sweeps, penalty = (ours.get(key) for key in ("factors", "sweeps", "regularization"))
    descent = {"n_epochs": sweeps, "lr_all": ours.get("learning_rate"), "reg_all": penalty}
    quietly = partial(dict, verbose=False)
    match name:
        case "bias":
            options = {"method": "als", "reg_u": penalty, "reg_i": penalty}
            return {
                "Surprise": with_surprise(surprise.BaselineOnly(options, verbose=False)),
                "Cornac": with_cornac(models.BaselineOnly()),
            }
        case "user-knn" | "item-knn":
            by_user, count = name == "user-knn", ours["neighbours"]
            options = {"name": ours["similarity"], "user_based": by_user}
            kinds = (
                (surprise.KNNWithMeans, models.UserKNN)
                if by_user
                else (surprise.KNNBasic, models.ItemKNN)
            )
            return {
                "Surprise": with_surprise(kinds[0](count, **quietly(sim_options=options))),
                "Cornac": with_cornac(kinds[1](**quietly(k=count, similarity=ours["similarity"]))),
            }
        case "pmf":  # both descend by gradient, under their own rates and penalties
            return {
                "Surprise": with_surprise(surprise.SVD(k, sweeps, biased=False)),
                "Cornac": with_cornac(models.PMF(k, sweeps)),
            }
        case "nmf":
            return {
                "Surprise": with_surprise(surprise.NMF(k, sweeps, reg_pu=penalty, reg_qi=penalty)),
                "Cornac": with_cornac(models.NMF(k=k, max_iter=sweeps, lambda_reg=penalty)),
            }
        case "bmf":
            rates = {"learning_rate": ours["learning_rate"], "lambda_reg": penalty}
            return {
                "Surprise": with_surprise(surprise.SVD(k, **descent)),
                "Cornac": with_cornac(models.MF(k=k, max_iter=sweeps, **rates)),
            }
        case "svdpp":
            return {"Surprise": with_surprise(surprise.SVDpp(k, cache_ratings=True, **descent))}
        case "hft":
            weights = {"lambda_text": ours["text_weight"], "l2_reg": penalty}
            model = models.HFT(**quietly(k=ours["topics"], max_iter=sweeps, **weights))
            return {"Cornac": with_cornac(model, item_text)}
        case "ctr":
            weights = {"lambda_u": penalty, "lambda_v": ours["item_regularization"], "b": 0}
            model = models.CTR(**quietly(k=ours["topics"], max_iter=sweeps, **weights))
            return {"Cornac": with_cornac(model, item_text)}
        case "efm":
            model = models.EFM(rating_scale=given["scale"][1], max_iter=sweeps)
            return {"Cornac": with_cornac(model, sentiment)}
        case "convmf":
            weights = {"lambda_u": penalty, "lambda_v": ours["item_regularization"]}
            model = models.ConvMF(
                k=k, n_epochs=ours["rounds"], cnn_epochs=ours["cnn_epochs"], **weights
            )
            return {"Cornac": with_cornac(model, item_text)}
        case "neumf":  # Cornac's predicts clicks, so only its time compares
            model = models.NeuMF(**quietly(batch_size=128, num_neg=0, backend="pytorch"))
            return {"Cornac": with_cornac(model, None, "num_epochs") | {"rmse": None}}
    return review_network({"narre": models.NARRE, "hrdr": models.HRDR}[name])


print(json.dumps(peers()))
