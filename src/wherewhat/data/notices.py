"""Telling the user what an import skipped, left out and paired."""

import logging

from wherewhat.data.dataset import Dataset
from wherewhat.data.readers.base import describe_skipped, some, strict_stop
from wherewhat.data.store import Matching

logger = logging.getLogger(__name__)


def report_findings(dataset: Dataset, strict: bool) -> Dataset:
    manifest = dataset.manifest
    if skipped := manifest.skipped:
        if strict:
            raise strict_stop(dataset.source or "the given files", skipped)
        logger.warning("Skipped %d file(s): %s.", len(skipped), describe_skipped(skipped, 10))
    for warning in manifest.warnings:
        logger.warning("%s", warning)
    report_matching(manifest)
    return dataset


def report_matching(matching: Matching, subject: str = "picture") -> None:
    for reason, names in matching.left_out.items():
        logger.info("Left out %s %s(s): %s.", f"{len(names):,}", subject, reason)
    for line in (*(join.sentence(subject) for join in matching.joins), *matching.notes):
        logger.info("%s", line)
    # A table that covers every picture is often that of a larger set.
    if lacking := matching.pictures_without_row:
        if spare := matching.rows_without_picture:
            problem = "row(s) of labels name no picture, or several"
            logger.warning("%d %s: %s.", len(spare), problem, some(spare))
        logger.warning("%d %s(s) have no row of labels: %s.", len(lacking), subject, some(lacking))
    for warning in matching.cautions:
        logger.warning("%s", warning)
