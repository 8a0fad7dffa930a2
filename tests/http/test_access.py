import shutil

import pytest

from kiln_workbench.http.access import TOKEN_VARIABLE, Access
from tests.http.replies import ok, refusal
from tests.http.server import jsonl
from tests.jobs.provider_stand_in import ProviderStandIn
from tests.models.tiny import toy_rows

ANY_ADDRESS = "0.0.0.0"  # only ever given to the policy; nothing is bound to it
UPLOAD = {"url": "/v1/eval/datasets/upload", "files": {"file": ("a.jsonl", jsonl(toy_rows(3)))}}


@pytest.fixture
def shared(tmp_path):
    folder = tmp_path / "shared"
    folder.mkdir()
    (folder / "rows.jsonl").write_text(jsonl(toy_rows(3)))
    return folder


@pytest.fixture
def remote(connect, shared, toy):
    access = Access.at(ANY_ADDRESS, (shared,))
    client = connect(access)
    client.headers["authorization"] = f"Bearer {access.token}"
    return client


def test_a_web_page_cannot_post(client, wb):
    for host in ("evil.test", "localhost.evil.test:8420", "127.0.0.1.evil.test", "evil.test:1@localhost", ""):
        assert refusal(client.post(**UPLOAD, headers={"host": host})) == (403, "forbidden_host")
    for origin in ("https://evil.test", "null", "http://127.0.0.1:3000", ""):
        assert refusal(client.post(**UPLOAD, headers={"origin": origin})) == (403, "forbidden_origin")
    assert not wb.datasets.names()
    for host in ("localhost", "LocalHost:9000", "127.0.0.1:8420", "[::1]:8420", "[::1]"):
        ok(client.get("/v1/train/status", headers={"host": host, "origin": f"http://{host}"}))


def test_another_address_always_has_a_token(monkeypatch):
    assert Access.at("127.0.0.1") == Access.at("::1") == Access(loopback=True, token=None, folders=None)
    monkeypatch.setenv(TOKEN_VARIABLE, " ")
    first, second = Access.at(ANY_ADDRESS), Access.at("::")
    assert len(first.token) > 40 and first.token != second.token and first.token not in repr(first)
    assert first.folders == ()
    monkeypatch.setenv(TOKEN_VARIABLE, "chosen")
    assert Access.at(ANY_ADDRESS).token == Access.at("127.0.0.1").token == "chosen"


def test_every_path_needs_the_token(remote):
    right = remote.headers.pop("authorization")
    for path in ("/v1/eval/datasets", "/openapi.json", "/absent"):
        assert refusal(remote.get(path)) == (401, "unauthorized")
    for wrong in (right[:-1], right + "x", "Bearer", right.replace("Bearer", "Basic"), b"Bearer \xe9"):
        assert refusal(remote.get("/v1/train/status", headers={"authorization": wrong})) == (401, "unauthorized")
    assert "security" in ok(remote.get("/openapi.json", headers={"authorization": right, "host": "gpu-box:8420"}))


def test_dataset_path_reaches_only_the_named_folders(remote, client, shared, tmp_path):
    beside = shutil.copytree(shared, tmp_path / "shared-not")
    (shared / "file-link.jsonl").symlink_to(beside / "rows.jsonl")
    (shared / "folder-link").symlink_to(beside)
    (shared / "loop").symlink_to("loop")
    ways = ["../shared-not/rows.jsonl", "../absent", "file-link.jsonl", "folder-link/rows.jsonl", "loop", "a\0"]
    for route in ("sft", "grpo"):
        responses = [remote.post(f"/v1/train/{route}", json={"dataset_path": f"{shared}/{way}"}) for way in ways]
        assert {refusal(each) for each in responses} == {(403, "forbidden_path")}
        assert len({each.text for each in responses}) == 1
    ok(remote.post("/v1/train/sft", json={"dataset_path": str(shared / "rows.jsonl")}))
    ok(client.post("/v1/train/sft", json={"dataset_path": str(beside / "rows.jsonl")}))


def test_base_model_is_the_workspaces_or_in_a_named_folder(remote, shared, tiny, tmp_path):
    def train(model):
        return remote.post("/v1/train/sft", json={"dataset": "toy", "config": {"base_model": str(model)}})

    for model in (shutil.copytree(tiny, tmp_path / "private"), "someone/other-model"):
        assert refusal(train(model)) == (403, "forbidden_path")
    ok(train(tiny))
    ok(train(shutil.copytree(tiny, shared / "model")))


def test_only_the_server_says_where_its_key_goes(client, wb, toy, monkeypatch):
    def train(**provider):
        body = {"dataset": "toy", "config": {"output_name": "hosted"}, "provider": {"base_model": "base", **provider}}
        return client.post("/v1/train/sft", json=body)

    with ProviderStandIn() as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.base_url)
        assert refusal(train(base_url="http://127.0.0.1:9/v1")) == (400, "training_invalid_request")
        assert wb.jobs[ok(train())["job_id"]].record.training.provider.base_url == provider.base_url


def test_no_name_escapes_the_workspace(client, wb, toy, tmp_path):
    suite = {"default_scorer": {"kind": "exact_match"}, "examples": toy_rows(1)}
    for name in ("../../out", str(tmp_path / "out"), "..", "a\\b", "a\0b", "x" * 300):
        assert refusal(client.post(**UPLOAD, data={"name": name}))[0] == 400
        assert refusal(client.post("/v1/eval/suites", json=suite | {"name": name}))[0] == 400
        assert refusal(client.post("/v1/eval/datasets/toy/synthesize", json={"suite_name": name}))[0] == 400
        assert refusal(client.post("/v1/train/sft", json={"dataset": name}))[0] == 400
    for things in ("eval/datasets", "eval/suites", "eval/jobs", "train/jobs"):
        for name in ("%2E%2E", "%2E", "..%2F..", "%20"):
            assert refusal(client.delete(f"/v1/{things}/{name}"))[0] in (400, 404)
    assert list(tmp_path.iterdir()) == [wb.root] and wb.datasets.names() == ["toy"]
