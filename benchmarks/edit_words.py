"""Controls and names from phrases, checked against the labels of held-out faces.

python benchmarks/edit_words.py DATA RUN [--split tune]
"""

import argparse
from pathlib import Path

from edit_judge import Faces
from sklearn.metrics import roc_auc_score

import wherewhat
from wherewhat.controls.words import PICTURES
from wherewhat.data import load_pictures
from wherewhat.model.directions import position

PHRASES = {
    "smile": ("a smiling face", "a serious face"),
    "fringe": ("a face with bangs", "a face with a bare forehead"),
    "blond": ("a person with blond hair", "a person with dark hair"),
    "glasses": ("a face with glasses", "a face"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("data", "run"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--split", choices=("test", "tune"), default="test")
    arguments = parser.parse_args()

    faces, model = Faces(arguments.data), wherewhat.load(arguments.run)
    model.path = None  # The controls are not stored.
    data = load_pictures(faces.files("train")[:PICTURES], model.preprocessing)
    held = faces.files(arguments.split)[:1000]
    codes = model.encode(load_pictures(held, model.preprocessing))
    for name, (words, against) in PHRASES.items():
        taught = wherewhat.teach(model, name, data=data, words=words, against=against, force=True)
        auroc = roc_auc_score(
            [faces.has(file, name) for file in held], position(model, name, codes)
        )
        print(f"{name}: codes {taught.codes}, separation {taught.separation:.2f}, true {auroc:.2f}")
    for suggestion in wherewhat.name(model, data=data).suggestions:
        print(suggestion)


if __name__ == "__main__":
    main()
