import json
import traceback

import pytest

from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.generation import Generation, Prompt
from kiln_workbench.models.endpoint import EndpointModel, openai_client
from tests.jobs.provider_stand_in import ProviderStandIn


def ask(text, tools=None, **generation):
    return Prompt([{"role": "user", "content": text}], Generation(**generation), tools)


def test_answers_come_back_in_order_with_progress():
    shares = []
    with ProviderStandIn() as provider:
        answers = EndpointModel("echo", provider.base_url)([ask(str(n)) for n in range(40)], shares.append)
    assert [answer.text for (answer,) in answers] == [str(n) for n in range(40)]
    assert shares[-1] == 1


def test_each_of_n_draws_has_its_own_seed():
    with ProviderStandIn() as provider:
        provider.reply = lambda request: {"content": str(request["seed"]), "finish_reason": "length"}
        (answers,) = EndpointModel("any", provider.base_url)([ask("hi", n=3, seed=5, temperature=1)])
    assert [(answer.text, answer.cut_off) for answer in answers] == [("5", True), ("6", True), ("7", True)]


def test_tool_calls_come_back_as_a_target_would_be_written():
    call = {"id": "1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
    with ProviderStandIn() as provider:
        provider.reply = lambda request: {"content": None, "tool_calls": [call]}
        ((answer,),) = EndpointModel("any", provider.base_url)([ask("hi", tools=[{"name": "add"}])])
    assert json.loads(answer.text) == {"tool_calls": [{"name": "add", "arguments": {"a": 1}}]}
    assert provider.chats[0]["tools"] == [{"type": "function", "function": {"name": "add"}}]


@pytest.mark.parametrize("status", [400, 401, 500])
def test_a_server_that_quotes_the_key_does_not_get_it_shown(monkeypatch, status):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    with ProviderStandIn() as provider, pytest.raises(WorkbenchError) as refusal:
        provider.faults["POST", "/v1/chat/completions"] = [status] * 3
        EndpointModel("any", provider.base_url)([ask("hi")])
    assert str(status) in refusal.value.message
    assert "made-up-key" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize("address", ["127.0.0.1:9", "http://me:secret@127.0.0.1:9", "http://127.0.0.1:9?key=secret"])
def test_an_address_that_cannot_be_stored_or_used_is_refused(address):
    with pytest.raises(WorkbenchError, match="http or https URL") as refusal:
        openai_client(address)
    assert "secret" not in str(refusal.value)


def test_files_come_in_pages():
    with ProviderStandIn() as provider:
        ids = [provider.add_file(f"{n}.jsonl", b"{}") for n in range(5)]
        assert [file.id for file in openai_client(provider.base_url).files.list()] == ids
