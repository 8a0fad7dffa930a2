import json

import pytest

from kiln_workbench.core.errors import BadRowsError, WorkbenchError
from kiln_workbench.importers.options import ImportOptions
from kiln_workbench.importers.reading import stage


def chat(*turns, **keys):
    """User and assistant turns, one after the other."""
    roles = ["user", "assistant"] * len(turns)
    return {"messages": [{"role": role, "content": text} for role, text in zip(roles, turns, strict=False)], **keys}


def jsonl(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def logged(prompt, answer, **keys):
    request = {"model": "asked-for", **chat(prompt)}
    reply = {"role": "assistant", "content": answer, "refusal": None}
    return {
        "request": request,
        "response": {"model": keys.pop("model", "small"), "choices": [{"message": reply}]},
        **keys,
    }


class Importer:
    """Imports text, bytes or any source, and keeps the last report and staged bytes."""

    def __init__(self, folder):
        self.folder, self.destination = folder, folder / "staged.jsonl"

    def file(self, content, name="data"):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def __call__(self, source, name="data", **options):
        source = self.file(source, name) if isinstance(source, str | bytes) else source
        self.report = stage(source, ImportOptions.parse(options), self.destination)
        self.staged = self.destination.read_bytes()
        return [json.loads(line) for line in self.staged.split(b"\n") if line]

    def error(self, source, name="data", **options):
        with pytest.raises(WorkbenchError) as refusal:
            self(source, name, **options)
        assert refusal.value.code == "dataset_invalid"
        assert not self.destination.exists()
        return refusal.value

    def problems(self, source, name="data", **options):
        error = self.error(source, name, **options)
        assert isinstance(error, BadRowsError), error
        return dict(error.problems)
