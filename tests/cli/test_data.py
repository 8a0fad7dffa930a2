import json
from pathlib import Path

from tests.rows import chat, chats, write_jsonl

TICKETS = "body,kind\n" + "".join(f"ticket number {number},billing\n" for number in range(30))


def test_import_split_synthesize_export(kiln, wb):
    write_jsonl(Path("support.jsonl"), chats(100))
    imported = kiln("import support.jsonl --train-percent 60 --json").json
    dataset = wb.datasets["support"]
    assert imported["split_config"] == {"seed": "0", "train_percent": 60, "validation_percent": 10}
    assert str(dataset.manifest.split_counts) in kiln("split support").out

    moved = dataset.preview_split(seed=2**64 - 1).num_moved
    assert f"{moved} rows would move" in kiln("split support --dry-run --seed", 2**64 - 1).out
    assert kiln("split support --json --seed", 2**64 - 1).json["num_moved"] == moved > 0
    assert kiln("datasets --json").json["datasets"] == [dataset.manifest.model_dump(mode="json")]

    held_out = [item.row for item in dataset.rows("holdout")]
    assert kiln("synthesize support --json").json["suite"]["num_examples"] == len(held_out)
    assert kiln("synthesize support").status == 2
    assert kiln("synthesize support --force --max-examples 2 --scorer token_f1 --set system_prompt=Hi").status == 0
    suite = wb.suites["support-holdout"].definition
    assert (len(suite.examples), suite.default_scorer.kind, suite.system_prompt) == (2, "token_f1", "Hi")

    assert kiln("export support held.jsonl --split holdout").status == 0
    assert kiln("export support held.jsonl").status == 2
    assert list(map(json.loads, Path("held.jsonl").read_text().splitlines())) == held_out


def test_import_maps_columns_appends_and_makes_suites(kiln, wb):
    Path("tickets.csv").write_text(TICKETS)
    mapped = "import tickets.csv --column input=body --column output=kind"
    assert "input from 'body'" in kiln(mapped).out
    assert kiln(mapped, "--json").json["error"]["code"] == "dataset_exists"
    assert kiln(mapped, "--append").status == kiln(mapped, "--as-suite").status == 0
    assert (len(wb.datasets["tickets"]), len(wb.suites["tickets"])) == (60, 30)


def test_unknown_columns_get_a_hint_for_the_command_line(kiln):
    Path("odd.csv").write_text("one,the other\nHello,There\n")
    assert "--column input=one --column 'output=the other'" in kiln("import odd.csv").err


def test_bad_rows_stop_an_import_unless_skipped(kiln, wb):
    path = write_jsonl(Path("~$rows.jsonl"), chats(5))
    path.write_text(path.read_text() + "{oops\n")
    refused = kiln("import", path)
    assert (refused.status, refused.out, wb.datasets.names()) == (2, "", []) and "line 6" in refused.err
    assert "line 6" in kiln("import --skip-bad-rows --name rows", path).out and len(wb.datasets["rows"]) == 5


def test_users_text_is_neither_markup_nor_an_escape(kiln, wb):
    wb.datasets.create("[red]:smile:\x9b2J", chats(3))
    assert "[red]:smile:\\x9b2J" in kiln("datasets").out
    assert "\\x9b2J" in kiln("split absent").err
    write_jsonl(Path("a.jsonl"), [chat("[/b] \x1b]0;title\x07 \u202e is it here?")])
    assert "[/b] \\x1b]0;title\\x07 \\u202e is it here?" in kiln("check a.jsonl a.jsonl").out
    assert kiln("check a.jsonl a.jsonl --json").out.replace("\n", "").isprintable()
