"""Train each of the paper's presets for one step, R1 included, at full resolution and batch 2.

python benchmarks/paper_steps.py [PRESET...]
"""

import sys
import time

import wherewhat
from wherewhat.config.toml import load_config
from wherewhat.devices import choose_device
from wherewhat.training.distributed import World
from wherewhat.training.trainer import Trainer

PAPER = ["dsprites", "shapes3d", "shoes-edges", "celeba", "clevr-simple", "clevr-complex", "ffhq"]


def main() -> None:
    source = wherewhat.open_dataset("builtin:sprites", 64).subset(range(8))
    for preset in sys.argv[1:] or PAPER:
        config = load_config(preset, {"training.batch": 2})
        size, channels = config.data.resolution, config.data.channels
        pictures = wherewhat.open_dataset(source, size, channels=channels)
        trainer = Trainer(config, pictures, World(choose_device()))
        before = {name: tensor.clone() for name, tensor in trainer.setup.model.state_dict().items()}
        started = time.perf_counter()
        terms = {name: round(float(term), 4) for name, term in trainer.step().items()}
        after = trainer.setup.model.state_dict()
        moved = sum(not after[name].equal(tensor) for name, tensor in before.items())
        print(
            f"{preset}: {size} px, {time.perf_counter() - started:.1f} s, {terms}, "
            f"{moved} of {len(before)} tensors of G and Q moved",
            flush=True,
        )
        if not (moved and all(tensor.isfinite().all() for tensor in trainer.state().values())):
            sys.exit(f"{preset} did not train.")


if __name__ == "__main__":
    main()
