"""The files of an OpenAI account, or of any provider with the same Files API."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.schema import Model, checked_name
from kiln_workbench.models.endpoint import openai_client, provider_errors


class OpenAIFile(Model):
    id: str
    filename: str
    bytes: int
    purpose: str
    created_at: datetime


def list_files() -> list[OpenAIFile]:
    """Every page of the list, newest first."""
    with provider_errors(), openai_client() as client:
        files = [
            OpenAIFile(
                id=file.id,
                filename=file.filename,
                bytes=file.bytes or 0,
                purpose=file.purpose,
                created_at=datetime.fromtimestamp(file.created_at, UTC),
            )
            for file in client.files.list()
        ]
    return sorted(files, key=lambda file: file.created_at, reverse=True)


def download(file_id: str, folder: Path) -> Path:
    """Saves the file in `folder`, under the provider's name for it where that is a safe one."""
    file_id = checked_name(file_id, "dataset_invalid")
    with provider_errors(), openai_client() as client:
        described = client.files.retrieve(file_id)
        try:
            path = folder / checked_name(described.filename, "dataset_invalid")
        except WorkbenchError:
            path = folder / file_id
        with client.files.with_streaming_response.content(file_id) as response:
            try:
                response.stream_to_file(path)
            except Exception as error:  # a full disk, or whatever the SDK's HTTP library raises for a broken stream
                path.unlink(missing_ok=True)
                message = f"{path.name} could not be downloaded: {error}"
                raise WorkbenchError("provider_unavailable", message, "Check the disk and try again.") from None
    return path
