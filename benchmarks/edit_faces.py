"""Edits of held-out faces at 128 px, as an independent judge sees them.

python benchmarks/edit_faces.py DATA RUN WORK [--split tune] [--scale 1.2]

DATA is as in photo_sets.py. Controls are taught from 50 training faces a side. The best
unsupervised code is picked, and its sign set, by the labels of 2,000 training faces. Sheets to look
at are left in WORK.
"""

import argparse
import io
from pathlib import Path

import numpy as np
from edit_judge import ATTRIBUTES, FACE_BOX, JUDGE_FACES, Faces, Judge, cropped
from PIL import Image
from sklearn.metrics import roc_auc_score

import wherewhat
from wherewhat.data import load_pictures
from wherewhat.editing.photo import PhotoEditor
from wherewhat.editing.transfer import shift_codes

# Chosen on the tuning split: units of a taught control, and deviations of a code.
TAUGHT = {"smile": 2.2, "fringe": 2.5, "blond": 2.5, "glasses": 2.8}
UNSUPERVISED = {"smile": 3.3, "fringe": 4.3}
TARGETS = {"taught": {"smile": 0.75, "fringe": 0.55, "blond": 0.5, "glasses": 0.35}}
TARGETS["code"] = {"smile": 0.7, "fringe": 0.45}


def taught(model, faces, attribute, **options):
    having, lacking = (faces.some("train", attribute, side, 50, JUDGE_FACES) for side in (1, 0))
    sides = [load_pictures(files, model.preprocessing) for files in (having, lacking)]
    return wherewhat.teach(
        model, attribute, with_=sides[0], without=sides[1], force=True, **options
    )


def best_code(model, faces, attribute):
    files = faces.files("train")[JUDGE_FACES : JUDGE_FACES + 2000]
    codes = model.encode(load_pictures(files, model.preprocessing))
    labels = [faces.has(file, attribute) for file in files]
    leaning = np.array([roc_auc_score(labels, code) for code in codes.T]) - 0.5
    code = int(np.abs(leaning).argmax())
    return code, np.sign(leaning[code])


def edited(model, originals, shift):
    editor, results = PhotoEditor(model), []
    for pixels in originals:
        photo = editor.open(Image.fromarray(pixels), "whole")
        content, _ = photo.file(shift_codes(model, photo.codes, shift))
        results.append(Image.open(io.BytesIO(content)))
    return np.stack(results)


def top_psnr(originals, edits):
    """Of the top 48 rows, from the mean squared error over all the faces."""
    error = np.square((originals[:, :48].astype(float) - edits[:, :48]) / 255).mean()
    return -10 * np.log10(max(error, 1e-10))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("data", "run", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--split", choices=("test", "tune"), default="test")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every strength")
    arguments = parser.parse_args()

    faces, model = Faces(arguments.data), wherewhat.load(arguments.run)
    model.path = None  # The controls are not stored.
    judge = Judge(faces, arguments.work)
    print(f"100 {arguments.split} faces each, cut to {FACE_BOX}")
    for attribute in ATTRIBUTES:
        originals = cropped(faces.some(arguments.split, attribute, False, 100))
        control = taught(model, faces, attribute)
        exact = np.array_equal(edited(model, originals[:20], {attribute: 0}), originals[:20])
        print(
            f"{attribute}: unedited {judge.share_positive(attribute, originals):.2f}; "
            f"{len(control.codes)} codes, separation {control.separation:.2f}; a shift of zero "
            f"is exact: {exact}"
        )
        shifts = {"taught": {attribute: TAUGHT[attribute] * arguments.scale}}
        if attribute in UNSUPERVISED:
            code, sign = best_code(model, faces, attribute)
            shifts["code"] = {code: float(sign * UNSUPERVISED[attribute] * arguments.scale)}
        rows = [originals[:12]]
        for kind, shift in shifts.items():
            edits = edited(model, originals, shift)
            rows.append(edits[:12])
            print(
                f"  {kind} {shift}: positive {judge.share_positive(attribute, edits):.2f} "
                f"(target {TARGETS[kind][attribute]}), recognised "
                f"{judge.share_recognised(originals, edits):.2f} (0.95), "
                f"top rows {top_psnr(originals, edits):.1f} dB",
                flush=True,
            )
        Image.fromarray(np.vstack(list(map(np.hstack, rows)))).save(
            arguments.work / f"{attribute}.png"
        )


if __name__ == "__main__":
    main()
