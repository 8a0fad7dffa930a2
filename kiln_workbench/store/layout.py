"""The files of a dataset's folder, and of a job's copy of its data."""

from kiln_workbench.core.rows import PARTITIONS

DATA, MANIFEST, ANNOTATIONS = "data.jsonl", "manifest.json", "annotations.json"
IDENTITY, SPLIT, INDEX = "identity.json", "split.json", "index.npz"
STAMPS, HISTORY = "stamps.json", "history"
PARTITION_FILES = tuple(f"{partition}.jsonl" for partition in PARTITIONS)
TRAIN_ROWS, VALIDATION_ROWS, SUITE = "train.jsonl", "validation.jsonl", "suite.json"

SOURCES = (DATA, MANIFEST, ANNOTATIONS)
DERIVED = (IDENTITY, SPLIT, INDEX, *PARTITION_FILES)

# Raise it when the index would come out differently, and every folder rebuilds its own on first use.
STAMPS_VERSION = 1
