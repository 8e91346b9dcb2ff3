from lgfr.features.base import Batch
from lgfr.features.profiles import OTHER
from lgfr.models.backend import layers, tf
from lgfr.models.network import LoopSettings
from lgfr.models.towers import ListSettings, PretrainedSettings, ReviewListNetwork, Tower


class NARRE(ReviewListNetwork):
    """rating = mean + b_u + b_i + w . ((p_u + x_u) * (q_i + y_i))

    Chen, Zhang, Liu and Ma, WWW 2018. x and y pool each side's reviews by their usefulness, which
    is judged from a review's text and its other party. An unknown id has a zero bias and vector;
    supplied reviews count.
    """

    settings_groups = (ListSettings, PretrainedSettings, LoopSettings)

    def build(self) -> None:
        super().build()
        size = self.settings.factors
        self.others = {p: layers.Lookup.random(self.sizes[OTHER[p]], size) for p in OTHER}

    def tower(self, party: str, profile: Batch, training: bool) -> Tower:
        others = self.others[party](profile["others"])
        tower = self.summary(party, profile, lambda texts: tf.concat([texts, others], 2), training)
        return tower | {"vector": tower.pop("summary") + self.ids[party](profile["id"])}
