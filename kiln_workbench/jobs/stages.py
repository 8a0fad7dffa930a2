"""The task that an executor runs: one stage of one job. It writes the job's files, and never the queue."""

from __future__ import annotations

import gc
import threading
import traceback
from contextlib import suppress
from pathlib import Path

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.jobs.evaluating import evaluate_arms
from kiln_workbench.jobs.records import Evaluated, Failure, JobRecord, Outcome, Trained
from kiln_workbench.jobs.reporter import Reporter
from kiln_workbench.jobs.training import train_adapter
from kiln_workbench.models.endpoint import without_key
from kiln_workbench.store.files import locked, write_atomically
from kiln_workbench.store.job_files import JobFiles

OUT_OF_MEMORY = Failure(
    code="out_of_memory",
    message="The job ran out of memory, or its process was killed.",
    hint="Use a smaller base_model or max_seq_length, or close other programs, and submit it again.",
)
# torch's seed and thread count belong to the whole process, and a Dask worker may run several tasks at once.
_one_at_a_time = threading.Lock()


def run_stage(root: Path, record: JobRecord) -> Outcome:
    """Safe to call again: it waits for an earlier call that still runs, and returns its outcome if it succeeded."""
    files = JobFiles(root, record.id)
    if not files.folder.is_dir():
        hint = "Every machine that runs jobs needs the workspace at the same path."
        return Failure(code="storage_error", message=f"The job's folder, {files.folder}, is missing.", hint=hint)
    try:
        with _one_at_a_time, locked(files.run_lock):
            return _run_once(files, record)
    except WorkbenchError as error:
        return Failure.of(error)
    except MemoryError:
        return OUT_OF_MEMORY
    except BaseException as error:  # a user's scorer may even call exit()
        with suppress(WorkbenchError):
            files.log(without_key(traceback.format_exc()))
        message = without_key(f"The job stopped on an unexpected error: {error!r}")
        return Failure(code="internal_error", message=message, hint="The job's logs hold the traceback.")


def _run_once(files: JobFiles, record: JobRecord) -> Trained | Evaluated:
    saved, training = files.outcome(record.stage), record.stage == "training"
    if saved.exists():
        return (Trained if training else Evaluated).model_validate_json(saved.read_bytes())
    gc.collect()  # this process may have run another job
    outcome = (train_adapter if training else evaluate_arms)(record, Reporter(files))
    if files.folder.is_dir():
        write_atomically(saved, outcome.model_dump_json().encode())
    return outcome
