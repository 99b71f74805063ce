"""Training methods, by family. The names here are what a new method is made from."""

from wherewhat.methods.base import History, Method, Problem, Remedy, Symptom
from wherewhat.methods.draws import Draws
from wherewhat.methods.phase import Batch, Phase, Schedule, Setup, Terms
from wherewhat.methods.pictures import TrainingPictures
from wherewhat.methods.settings import Config, Section
from wherewhat.nets.architecture import Architecture

__all__ = [
    "Architecture",
    "Batch",
    "Config",
    "Draws",
    "History",
    "Method",
    "Phase",
    "Problem",
    "Remedy",
    "Schedule",
    "Section",
    "Setup",
    "Symptom",
    "Terms",
    "TrainingPictures",
]
