import hashlib
import io

import openpyxl
import pytest

from tests.http.replies import ok, refusal
from tests.http.server import jsonl
from tests.models.tiny import toy_rows

DATASETS = "/v1/eval/datasets"
ROWS = toy_rows(30)
FILE = jsonl(ROWS).encode()
FORM = {"content-type": "multipart/form-data; boundary=cut"}


def upload(client, content=FILE, filename="support.jsonl", route="upload", **fields):
    return client.post(f"{DATASETS}/{route}", data=fields, files={"file": (filename, content)})


def part(name, content):
    return b'--cut\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n' % (name, content)


def test_an_upload_is_stored_byte_for_byte_and_never_overwritten(client, wb):
    content = FILE.replace(b"\n", b"\r\n\r\n")
    manifest = ok(upload(client, content, name=" padded ", format="sft", description=" "))
    assert (manifest["name"], manifest["format"], manifest["description"]) == ("padded", "sft_chat", None)
    assert refusal(upload(client, name="padded")) == (409, "dataset_exists")
    assert (wb.datasets["padded"].path / "data.jsonl").read_bytes() == content
    assert not list((wb.root / ".scratch").iterdir())


def test_an_upload_takes_reading_options_and_split_settings(client):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [("a", "b"), *((f"question {number}", "yes") for number in range(20))]:
        book.active.append(row)
    book.save(content)
    settings = {"seed": str(2**64 - 1), "train_percent": "50", "validation_percent": "0", "link": "declared"}
    columns = '{"input": "a", "output": "b"}'
    manifest = ok(upload(client, content.getvalue(), "../Tickets.xlsx", name="", columns=columns, **settings))
    assert (manifest["name"], manifest["num_rows"], manifest["split_policy"]["link"]) == ("Tickets", 20, "declared")
    assert manifest["split_config"] == {"seed": str(2**64 - 1), "train_percent": 50, "validation_percent": 0}


def test_bad_rows_are_all_named_and_can_be_skipped(client, wb):
    content = FILE + b"{oops\n" * 25
    response = upload(client, content)
    assert refusal(response) == (400, "dataset_invalid")
    assert [problem["line"] for problem in response.json()["error"]["problems"]] == list(range(31, 56))
    assert not wb.datasets.names()
    assert len(ok(upload(client, content, invalid_row_policy="skip"))["import_report"]["skipped"]) == 25


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (part(b"file", FILE), "cut short"),
        (part(b"name", b"n") + b"--cut--", "no field named file"),
        (part(b"file", FILE) * 2 + b"--cut--", "given twice"),
        (part(b"file", FILE) + part(b"name", b"\xff") + b"--cut--", "utf-8"),
        (part(b"file", FILE) + part(b"name", b"n" * 2**20) + b"--cut--", "1 MiB"),
        (part(b"file", FILE) + part(b"source", b"other.jsonl") + b"--cut--", "source: not a supported option"),
        (b"no parts", "cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_form_leaves_nothing(client, wb, body, cause):
    response = client.post(f"{DATASETS}/upload", content=body, headers=FORM)
    assert refusal(response) == (400, "dataset_invalid")
    assert cause in response.json()["error"]["message"]
    assert not [path for path in wb.root.rglob("*") if path.is_file()]


def test_the_split_is_the_file_that_the_manifest_hashes(client):
    ok(upload(client, link="declared"))
    response = client.put(f"{DATASETS}/support/split", json={"seed": 7, "train_percent": 70, "validation_percent": 15})
    manifest = ok(client.get(f"{DATASETS}/support"))
    assert manifest["split_manifest_sha256"] == f"sha256:{hashlib.sha256(response.content).hexdigest()}"
    assert (ok(response)["config"]["seed"], manifest["split_policy"]["link"]) == ("7", "declared")
    assert client.get(f"{DATASETS}/support/split").content == response.content


def test_a_bad_split_changes_nothing(client, toy):
    good = {"seed": "1", "train_percent": 70, "validation_percent": 15}
    for body in ({"seed": "1"}, good | {"train_percent": 85}, good | {"holdout": 1}, good | {"seed": 2**64}, []):
        assert refusal(client.put(f"{DATASETS}/toy/split", json=body)) == (400, "dataset_invalid")
    assert toy.manifest.version == 1


def test_rows_come_in_pages(client):
    ok(client.post(DATASETS, json={"name": "inline", "rows": ROWS}))

    def rows(**query):
        return ok(client.get(f"{DATASETS}/inline/rows", params=query))

    assert (rows(), rows(limit=-3), rows(limit=4, offset=28), rows(offset=10**30)) == (ROWS, ROWS[:1], ROWS[28:], [])
    page = ok(client.get(f"{DATASETS}/inline/items", params={"text": "invoice", "limit": 2}))
    assert (page["total"], [item["row_number"] for item in page["items"]]) == (10, [1, 4])
    assert refusal(client.get(f"{DATASETS}/inline/rows?limit=many")) == (400, "invalid_request")


def test_raw_rows_are_their_own_values(client):
    ok(upload(client, b'hello\n[1]\n{"a": 1}\n', format="raw"))
    assert ok(client.get(f"{DATASETS}/support/rows")) == ["hello", [1], {"a": 1}]


def test_an_id_finds_its_row_after_others_are_deleted(client, toy):
    ok(upload(client, jsonl(toy_rows(3, 100))))
    first, second = ok(client.get(f"{DATASETS}/toy/items?limit=2"))["items"]
    ok(client.post(f"{DATASETS}/toy/rows/delete", json={"ids": [first["id"]]}))
    copy = f"{DATASETS}/support/rows/copy"
    assert refusal(client.post(copy, json={"dataset": "toy", "ids": [first["id"]]})) == (404, "row_not_found")
    ok(client.post(copy, json={"dataset": "toy", "ids": [second["id"]], "label": "evaluation"}))
    (copied,) = ok(client.get(f"{DATASETS}/support/items?offset=3"))["items"]
    assert (copied["row"], copied["split"], len(toy)) == (second["row"], "holdout", 59)


def test_appending(client, toy):
    body = {"rows": [{"question": "Where is it?", "answer": "Here."}], "if_version": 1}
    assert ok(client.post(f"{DATASETS}/toy/rows", json=body | {"dry_run": True}))["dry_run"] and len(toy) == 60
    assert ok(client.post(f"{DATASETS}/toy/rows", json=body))["num_moved"] == 0
    assert refusal(client.post(f"{DATASETS}/toy/rows", json=body)) == (409, "dataset_changed")
    assert ok(upload(client, "input,output\nHi,Hello\n", "more.csv", "toy/rows/upload"))["import_report"]["rows"] == 1
    assert [item.output for item in toy.items([61, 62])] == ["Here.", "Hello"]


def test_listing_and_deleting(client, toy):
    ok(upload(client))
    assert [each["name"] for each in ok(client.get(DATASETS))["datasets"]] == ["support", "toy"]
    assert ok(client.delete(f"{DATASETS}/toy")) == {"status": "deleted", "name": "toy"}
    for method, tail in (("GET", ""), ("DELETE", ""), ("GET", "/split"), ("GET", "/rows")):
        assert refusal(client.request(method, f"{DATASETS}/toy{tail}")) == (404, "dataset_not_found")


def test_a_suite_is_replaced_only_by_force(client, wb, toy):
    body = {"suite_name": "held", "sampling": {"max_examples": 2}, "overlap": "prompt"}
    assert ok(client.post(f"{DATASETS}/toy/preview", json=body))["examples"] and not wb.suites.names()
    assert ok(client.post(f"{DATASETS}/toy/synthesize", json=body))["suite"]["num_examples"] == 2
    assert refusal(client.post(f"{DATASETS}/toy/synthesize", json=body)) == (400, "dataset_invalid")
    again = ok(client.post(f"{DATASETS}/toy/synthesize", json=body | {"force": True, "run_against": [""]}))
    assert again["queued_eval_job_ids"] == [job.id for job in wb.jobs.evals] != []
