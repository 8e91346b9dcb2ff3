import numpy as np
import pytest

from lgfr.models.blueprint import Blueprint, features_of, settings_of
from lgfr.training.export import export
from lgfr.workspace import Workspace


@pytest.fixture(scope="module")
def build(finished, tiny_encoder):
    workspace = Workspace(finished[0])
    snapshot = workspace.snapshot()

    def build(**settings):
        values = settings_of("lgfr", {"encoder": tiny_encoder} | settings)
        features = features_of("lgfr", values, workspace, snapshot)
        return Blueprint("lgfr", values, features, snapshot.id, 4.0, (1, 5)).build()

    features = list(build().data.features.values())
    return build, export(workspace, snapshot, features, 1).load("train", features, 16)


def test_the_default_network_has_the_specified_shape(build):
    network = build[0]()
    kernels = [tuple(v.shape) for v in network.trainable if len(v.shape) == 2]
    assert kernels == [
        (network.data.users, 32),
        (network.data.items, 32),
        *[(64, 64)] * 5,
        *[(300, width * 100) for width in (3, 4, 5)],
        (32, 300),  # from the tiny encoder's 32
        (64 + 300 + 300, 1),
    ]


@pytest.mark.parametrize(
    "setting",
    [
        {"embedding_size": 8},
        {"mlp_layers": 2},
        {"mlp_width": 16},
        {"filter_widths": "2,3"},
        {"text_features": "local"},
        {"text_features": "global"},
        {"fusion": "gated"},
        {"head_layers": "16"},
    ],
    ids=str,
)
def test_each_setting_shapes_the_network(build, setting):
    make, batch = build
    network = make(**setting)
    assert [v.shape for v in network.trainable] != [v.shape for v in make().trainable]
    assert np.isfinite(network.predict(batch)).sum() == 16
