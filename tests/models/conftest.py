import pytest

from lgfr.models import network, towers
from lgfr.models.backend import tf


@pytest.fixture
def eager(monkeypatch):
    """Networks run without being traced, which is quicker for a step or two."""

    def untraced(function):
        return lambda batch: function(tf.nest.map_structure(tf.convert_to_tensor, batch))

    for module in (network, towers):
        monkeypatch.setattr(module, "compiled", untraced)
