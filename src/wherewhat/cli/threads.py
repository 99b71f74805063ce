"""How torch's threads wait for work. torch reads this once, when it is imported."""

import os
import time
from pathlib import Path

_LOOKS, _SECONDS_APART = 3, 0.005


def share_a_busy_machine(load: Path = Path("/proc/loadavg")) -> None:
    """Spinning threads starve each other beside other work; sleeping ones wake slowly in a VM."""
    if not load.exists():
        return
    for _ in range(_LOOKS):
        # The load averages would still count a run that has just ended.
        running = int(load.read_text().split()[3].split("/")[0])
        if running <= 1:
            return
        time.sleep(_SECONDS_APART)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
