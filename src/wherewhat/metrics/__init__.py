"""The metrics. The names here are what a new metric is made from."""

from wherewhat.metrics.base import Job, Measurement, Metric

__all__ = ["Job", "Measurement", "Metric"]
