"""The judge of edits and samples, and the faces that edits are measured on.

The judge is the pooled output of SigLIP's image tower at 112 px, in bfloat16. It has no part in
finding the controls or in training the decoder. Each attribute has a balanced logistic regression
(C = 0.03) on 1,500 whole training faces.
"""

import hashlib
import sys
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from torch.nn import functional

sys.path.append(str(Path(__file__).parents[1]))
from photo_sets import SETS, face_labels

ATTRIBUTES = {"smile": "Smiling", "fringe": "Bangs", "blond": "Blond_Hair", "glasses": "Eyeglasses"}
JUDGE_FACES = 1500
SIDE = 112


def shuffled(files):
    return [files[row] for row in np.random.default_rng(0).permutation(len(files))]


def read(files):
    """N×H×W×3."""
    return np.stack([Image.open(file).convert("RGB") for file in files])


class Faces:
    def __init__(self, data):
        self.files = cache(lambda split: shuffled(SETS["faces"].files(data, split)))
        self._labels = cache(lambda split: face_labels(data, self.files(split)))

    def labels(self, split, attribute):
        names, rows = self._labels(split)
        return rows[:, names.index(ATTRIBUTES[attribute])] == 1

    def some(self, split, count, lacking=None):
        """No two of one person, whose pictures the judge might take for each other."""
        first = {}
        for row, file in enumerate(self.files(split)):
            if not (lacking and self.labels(split, lacking)[row]):
                first.setdefault(file.name.partition("_")[0], file)
        return list(first.values())[:count]


class Judge:
    def __init__(self, work, faces=None):
        self._faces, self._work = faces, work
        self._classifier = cache(self._trained)

    def features(self, pixels):
        """For N×H×W×3 bytes. They are kept in the work folder, under a hash of the pixels."""
        path = self._work / f"siglip-{hashlib.sha256(pixels.tobytes()).hexdigest()[:16]}.npy"
        if not path.exists():
            self._work.mkdir(parents=True, exist_ok=True)
            np.save(path, torch.cat([self._seen(some) for some in torch.tensor(pixels).split(25)]))
        return np.load(path)

    def share_positive(self, attribute, pixels):
        return float(self._classifier(attribute).predict(self.features(pixels)).mean())

    def share_recognised(self, originals, edits):
        """Of the edits, those whose nearest original is their own."""
        before, after = (torch.tensor(self.features(each)) for each in (originals, edits))
        return float(np.mean(torch.cdist(after, before).argmin(1).numpy() == range(len(after))))

    def _trained(self, attribute):
        features = self.features(read(self._faces.files("train")[:JUDGE_FACES]))
        classifier = LogisticRegression(C=0.03, class_weight="balanced", max_iter=1000)
        return classifier.fit(features, self._faces.labels("train", attribute)[:JUDGE_FACES])

    @cached_property
    def _network(self):
        from transformers import SiglipVisionModel

        return SiglipVisionModel.from_pretrained("google/siglip-base-patch16-224").bfloat16().eval()

    @torch.no_grad()
    def _seen(self, pixels):
        images = pixels.movedim(-1, 1) / 127.5 - 1
        images = functional.interpolate(images, (SIDE, SIDE), mode="bicubic", antialias=True)
        images = images.clamp(-1, 1).bfloat16()
        return self._network(images, interpolate_pos_encoding=True).pooler_output.float()
