"""Runs one change again and again, killing it or filling the disk at each of its writes in turn.

python -m tests.store.faults FOLDER CHANGE kill|full prints what each attempt left: old, new, or something else.
"""

import errno
import os
import resource
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from kiln_workbench import Workbench, WorkbenchError
from kiln_workbench.core.identity import digest
from kiln_workbench.store.layout import PARTITION_FILES
from tests.rows import chats

CHANGES = {
    "import": lambda wb: wb.datasets.create("new", chats(30, first=500)),
    "append": lambda wb: wb.datasets["d"].append(chats(5, first=500), label="evaluation"),
    "edit": lambda wb: wb.datasets["d"].edit(3, output="changed", tags=["seen"]),
    "resplit": lambda wb: wb.datasets["d"].resplit(seed=9, train_percent=50),
    "synthesis": lambda wb: wb.datasets["d"].synthesize("s", force=True, source_split="validation"),
    "rename": lambda wb: wb.datasets["d"].rename("e"),
}
WRITES = {"os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.truncate"}
FINISHED, REFUSED = 0, 3


def observed(root):
    wb = Workbench(root)
    datasets = {
        name: (
            wb.datasets[name].manifest.split_manifest_sha256,
            [digest((wb.datasets[name].path / file).read_bytes()) for file in ("split.json", *PARTITION_FILES)],
            [(item.row, item.split, item.tags, item.label) for item in wb.datasets[name].rows()],
            [each.change for each in wb.datasets[name].versions()],
        )
        for name in wb.datasets.names()
    }
    return datasets, {name: wb.suites[name].definition.content_sha256 for name in wb.suites.names()}


def attempt(root, change, fault, fatal_write):
    """In a forked child. Returns its exit code, and whether it got as far as the fault."""
    reached, writes = root.with_name("reached"), count()
    reached.unlink(missing_ok=True)

    def hook(event, arguments):
        opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and str(arguments[0]).startswith(str(root))
        if (opens or event in WRITES) and next(writes) == fatal_write:
            reached.symlink_to("nowhere")
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))  # from now on the kernel cuts every write short
            if not opens:
                raise OSError(errno.ENOSPC, "No space left on device")

    if not (child := os.fork()):
        code = 1
        try:
            wb = Workbench(root)
            sys.addaudithook(hook)
            change(wb)
            code = FINISHED
        except WorkbenchError:
            code = REFUSED
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), reached.is_symlink()


def main(folder, name, fault):
    start, root, change = folder / "start", folder / "trial", CHANGES[name]
    dataset = Workbench(start).datasets.create("d", chats(40))
    dataset.pin(1, "training")
    dataset.synthesize("s")
    change(Workbench(shutil.copytree(start, folder / "end")))
    states = {"old": observed(start), "new": observed(folder / "end")}
    for write in count():
        shutil.rmtree(root, ignore_errors=True)
        code, reached = attempt(shutil.copytree(start, root), change, fault, write)
        found = observed(root)
        state = next((state for state in states if states[state] == found), "torn")
        print(state, {FINISHED: "finished", REFUSED: "refused", -signal.SIGKILL: "killed"}.get(code, "crashed"))
        if state == "old":
            change(Workbench(root))
            assert observed(root) == states["new"]
        if not reached:
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
