"""The yaw of each face in a .npy file of N×H×W×3 bytes, as a JSON list of degrees.

python benchmarks/edits/head_angle.py FACES.npy

MediaPipe's face mesh gives 468 landmarks in three dimensions. The yaw is the angle between the
picture's plane and the mean line that joins landmarks on the left to their mirror images.
MediaPipe needs older libraries than wherewhat, so run this in an environment of its own, with
mediapipe==0.10.14.
"""

import json
import sys

import numpy as np
from mediapipe.python.solutions.face_mesh import FaceMesh

# The corners of the eyes and the mouth, and the outline at the temple, cheek and jaw.
LEFT, RIGHT = [33, 133, 61, 127, 234, 58], [263, 362, 291, 356, 454, 288]


def yaw(mesh, pixels):
    if not (faces := mesh.process(np.ascontiguousarray(pixels)).multi_face_landmarks):
        return float("nan")
    height, width, _ = pixels.shape
    points = np.array([(p.x * width, p.y * height, p.z * width) for p in faces[0].landmark])
    x, y, z = (points[RIGHT] - points[LEFT]).mean(0)
    return float(np.degrees(np.arctan2(z, np.hypot(x, y))))


if __name__ == "__main__":
    with FaceMesh(static_image_mode=True) as mesh:
        print(json.dumps([yaw(mesh, pixels) for pixels in np.load(sys.argv[1])]))
