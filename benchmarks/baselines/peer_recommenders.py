"""Cornac's and Surprise's models under each setting of a grid: ROWS.npz RESULTS.npz.

Ranking models give every user's score for every item, and SVD++ the held-out rows' ratings.
"""

import sys
from itertools import product

import numpy as np
import surprise
from cornac.data import Dataset
from cornac.models import BPR, EASE, MostPop

given = np.load(sys.argv[1])
users, items, ratings = given["user"], given["item"], given["rating"]
results = {}

# Cornac's EASE multiplies the ratings themselves. With ones, as in its paper, it ranks better.
clicks = Dataset.from_uir(list(zip(users, items, np.ones(len(users)), strict=True)), seed=0)
rankers = {
    "MostPop": [MostPop()],
    "BPR": [
        BPR(k=k, max_iter=epochs, learning_rate=0.02, lambda_reg=penalty, seed=0)
        for k, epochs, penalty in [
            (16, 100, 0.01),
            (16, 300, 0.03),
            (64, 100, 0.01),
            (64, 300, 0.01),
            (64, 300, 0.03),
            (128, 300, 0.06),
        ]
    ],
    "EASE": [
        EASE(lamb=penalty, posB=positive, verbose=False)
        for penalty, positive in product([100, 300, 1000], [False, True])
    ],
}
for name, models in rankers.items():
    for number, model in enumerate(models):
        model.fit(clicks)
        scores = np.zeros((users.max() + 1, items.max() + 1), np.float32)
        for user, row in clicks.uid_map.items():
            scores[user, list(clicks.iid_map)] = np.ravel(model.score(row))
        results[f"{name} {number}"] = scores

reader = surprise.Reader(rating_scale=tuple(given["scale"]))
rows = [(*row, None) for row in zip(users.tolist(), items.tolist(), ratings.tolist(), strict=True)]
trainset = surprise.Dataset(reader).construct_trainset(rows)
grid = [(20, 20, 0.02), (10, 10, 0.1), (10, 20, 0.1), (10, 20, 0.3), (20, 40, 0.2), (50, 30, 0.3)]
for number, (factors, epochs, penalty) in enumerate(grid):
    model = (
        surprise.SVDpp(factors, epochs, reg_all=penalty, reg_bu=0.05, reg_bi=0.05, random_state=0)
        if number
        else surprise.SVDpp(random_state=0)
    )
    model.fit(trainset)
    pairs = zip(given["held_user"].tolist(), given["held_item"].tolist(), strict=True)
    results[f"SVD++ {number}"] = np.array([model.predict(*pair).est for pair in pairs])
np.savez(sys.argv[2], **results)
