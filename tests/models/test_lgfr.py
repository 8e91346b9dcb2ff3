from lgfr.models.blueprint import settings_of
from lgfr.training.plan import Plan
from lgfr.workspace import Workspace


def test_the_default_network_has_the_specified_shape(finished, tiny_encoder, tmp_path):
    plan = Plan(Workspace(finished[0]), {"encoder": tiny_encoder})
    network = plan.prepare(tmp_path).blueprint.build()
    kernels = [tuple(v.shape) for v in network.trainable if len(v.shape) == 2]
    assert kernels == [
        (network.data.users, 32),
        (network.data.items, 32),
        *[(64, 64)] * 5,
        *[(300, width * 100) for width in (3, 4, 5)],
        (32, 300),  # from the tiny encoder's 32
        (64 + 300 + 300, 1),
    ]


def test_the_papers_preset_yields_to_given_settings():
    paper = settings_of("lgfr", {"preset": "paper"})
    assert (paper["word_vectors"], paper["strip_stop_words"]) == ("glove", True)
    assert settings_of("lgfr", {"preset": "paper", "word_vectors": "f"})["word_vectors"] == "f"
