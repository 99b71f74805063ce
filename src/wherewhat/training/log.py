"""log.jsonl, and its copy for TensorBoard."""

import json
from collections.abc import Mapping
from typing import Any

from wherewhat.errors import import_extra
from wherewhat.files import write_atomic
from wherewhat.training.folder import EVENTS_SUFFIX, RunFolder


def tensorboard_writer() -> Any:
    return import_extra("torch.utils.tensorboard", "tensorboard", "TensorBoard").SummaryWriter


class RunLog:
    """Opening it drops what was logged after `steps`, where the run now goes on from."""

    def __init__(self, folder: RunFolder, steps: int, tensorboard: bool) -> None:
        self._path = folder.log
        lines = folder.log.read_bytes().splitlines() if steps and folder.log.exists() else []
        kept = [record for record in map(_parse, lines) if record and record["step"] <= steps]
        write_atomic(self._path, "".join(json.dumps(record) + "\n" for record in kept))
        self.evaluations = [record for record in kept if _is_evaluation(record)]
        self._board = None
        if tensorboard:
            self._board = tensorboard_writer()(
                folder.tensorboard, purge_step=steps + 1, filename_suffix=EVENTS_SUFFIX
            )

    def write(self, record: Mapping[str, float]) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps(record) + "\n")
        if _is_evaluation(record):
            self.evaluations.append(dict(record))
        if self._board:
            for name, value in record.items():
                self._board.add_scalar(name, value, record["step"])

    def close(self) -> None:
        if self._board:
            self._board.close()


def _parse(line: bytes) -> dict[str, float] | None:
    """None for a line that a crash cut short, or that no run wrote."""
    try:
        record = json.loads(line)
    except ValueError:
        return None
    if not (isinstance(record, dict) and {"step", "kimg"} <= record.keys()):
        return None
    return record if all(isinstance(value, int | float) for value in record.values()) else None


def _is_evaluation(record: Mapping[str, float]) -> bool:
    return any(name.startswith("score/") for name in record)
