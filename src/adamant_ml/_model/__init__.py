"""The model file and its queries. Building one needs numpy, so `parts` and `writer` are imported by name."""

from adamant_ml._model.decision import Decision, Source
from adamant_ml._model.model import MAX_FILE_BYTES, Model

__all__ = ["MAX_FILE_BYTES", "Decision", "Model", "Source"]
