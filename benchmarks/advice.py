"""Whether a report's next step helps: train a weak run, follow its command, and compare.

    python benchmarks/advice.py builtin:sprites --preset quick --kimg 3

All arguments go to `wherewhat train`. The step is followed until the model is ready, or twice.
"""

import html
import re
import shlex
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from wherewhat.cli.main import main as wherewhat

MOST_STEPS = 2


def train(words):
    """Print the new report's verdict and figures, and return its command."""
    with suppress(SystemExit):
        wherewhat(words)
    page = Path(words[words.index("--out") + 1], "report.html").read_text("utf-8")
    verdict = re.search(r'id="verdict">\s*<h2>(.*?)</h2>\s*<p>(.*?)</p>', page).groups()
    figures = re.findall(r"<span>([^<]*)</span><strong>([^<]*)</strong>", page)
    print(shlex.join(words), *verdict, ", ".join(map(" ".join, figures)), sep="\n    ", flush=True)
    return shlex.split(html.unescape(re.search(r'id="next-step"><code>(.*?)</code>', page)[1]))[1:]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        step = ["train", *sys.argv[1:], "--out", f"{scratch}/run"]
        for _ in range(MOST_STEPS + 1):
            if (step := train(step))[0] != "train":
                break
