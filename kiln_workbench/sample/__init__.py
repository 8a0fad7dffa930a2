"""Model-written support requests for an invented shop, each with its intent."""

from pathlib import Path

SAMPLE_NAME = "support-sample"
# A large holdout, since a gate at 0.8 needs many independent examples.
SAMPLE_SPLIT = {"train_percent": 70, "validation_percent": 5}


def sample_path() -> Path:
    return Path(__file__).with_name("support.jsonl")
