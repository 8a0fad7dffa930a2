import json

import pytest

from kiln_workbench import Workbench
from kiln_workbench.store.blocks import Block
from kiln_workbench.widgets.context import Context
from kiln_workbench.widgets.datasets import DatasetsPanel
from kiln_workbench.widgets.datasets.proposals import ENDPOINT
from kiln_workbench.widgets.kit.guard import descendants
from kiln_workbench.widgets.kit.panel import Panel
from tests.importers.helpers import chat, jsonl
from tests.jobs.provider_stand_in import ProviderStandIn
from tests.models.tiny import toy_rows
from tests.widgets.word_model import word_model


class Driver:
    """Does what a user would, waiting after each step, and fails on any error that is not expected."""

    def __init__(self, wb):
        self.panel = DatasetsPanel(wb, context=Context(in_app=True))
        self.view, self.importer = self.panel.view, self.panel.importer
        self.grid, self.bulk, self.changes = self.view.rows.grid, self.view.bulk, self.view.changes
        self.settle()

    def settle(self, error=None):
        self.panel.wait_idle()
        errors = [each.error for each in descendants(self.panel) if isinstance(each, Panel) and each.error]
        assert [getattr(each, "code", each) for each in errors] == ([error] if error else [])

    def click(self, button, error=None):
        assert not button.disabled
        button.click()
        self.settle(error)

    def set(self, control, value, error=None):
        control.value = value
        self.settle(error)

    def choose(self, grid, key):
        grid.choose(key)
        self.settle()

    def bulk_action(self, name, rows=(), error=None):
        self.grid.select(rows)
        self.click(self.bulk.buttons[name], error)

    def give_path(self, path, error=None):
        self.importer.sources.kind.value = "Path"
        self.set(self.importer.sources.path, str(path), error)

    @property
    def numbers(self):
        return [row["row_number"] for row in self.grid.rows]


@pytest.fixture
def open_page(wb, tmp_path):
    wb.base_model, pages = word_model(tmp_path / "model"), []
    yield lambda: pages.append(Driver(wb)) or pages[-1]
    for page in pages:
        page.panel.close()


@pytest.fixture
def ds(wb):
    return wb.datasets.create("toy", toy_rows(40))


@pytest.fixture
def page(ds, open_page):
    return open_page()


@pytest.fixture
def provider(monkeypatch):
    with ProviderStandIn() as stand_in:
        monkeypatch.setenv("OPENAI_BASE_URL", stand_in.base_url)
        yield stand_in


def test_the_sample_is_one_click_away(open_page):
    page = open_page()
    page.click(page.panel.sample)
    assert page.grid.total == len(page.panel.dataset) > 500


def test_the_list_counts_tokens_and_a_damaged_dataset_can_only_be_deleted(wb, ds, open_page):
    (wb.datasets.create("broken", toy_rows(3)).path / "data.jsonl").unlink()
    page = open_page()
    toy, broken = page.panel.listing.grid.rows
    assert (toy["rows"], sum(toy["counts"]), toy["tokens"], broken["format"]) == (40, 40, "280", "damaged")
    page.choose(page.panel.listing.grid, "broken")
    assert "data.jsonl" in page.view.damage.value
    page.click(page.view.managing.delete)
    page.click(page.view.managing.confirm.yes)
    assert (wb.datasets.names(), page.panel.dataset.name, page.grid.total) == (["toy"], "toy", 40)


def test_unknown_columns_are_mapped_and_bad_rows_skipped_by_choice(wb, open_page, tmp_path):
    (tmp_path / "odd.csv").write_text("frage,klasse\n" + "".join(f"q{n},{'a' * (n % 2)}\n" for n in range(60)))
    page = open_page()
    page.give_path(tmp_path / "missing.csv", "dataset_invalid")
    page.give_path(tmp_path / "odd.csv")
    assert page.importer.submit.disabled and page.importer.reading.unfolded
    page.set(page.importer.reading.columns["input"], "frage")
    page.set(page.importer.reading.columns["output"], "klasse")
    page.importer.label.value = "evaluation"
    page.click(page.importer.submit)
    assert (page.importer.bad_rows.grid.total, len(wb.datasets)) == (30, 0)
    page.click(page.importer.bad_rows.skip)
    assert wb.datasets["odd"].manifest.split_counts.holdout == page.grid.total == 30


def test_an_append_that_moves_rows_says_so_first(wb, open_page, tmp_path):
    ds = wb.datasets.create("groups", [chat(f"q{n}", "a", group_id=f"g{n}") for n in range(30)])
    held, trained = (ds.item(int(ds.find(split=split)[0])) for split in ("holdout", "train"))
    (tmp_path / "bridge.jsonl").write_text(jsonl(chat(held.input, "b", group_id=trained.identity["group_id"])))
    page = open_page()
    page.click(page.view.add_rows)
    page.give_path(tmp_path / "bridge.jsonl")
    page.click(page.importer.submit)
    assert "1 row would move" in page.importer.confirm.message.value and len(ds) == 30
    page.click(page.importer.confirm.yes)
    assert (page.grid.total, ds.item(held.row_number).split) == (31, "train")


def test_rows_come_from_the_keyboard_and_from_a_provider(wb, ds, page, provider):
    sources = page.importer.sources
    page.click(page.view.add_rows)
    sources.kind.value, sources.input.value = "Type by hand", "Where is it?"
    page.click(page.importer.submit, "dataset_invalid")
    sources.output.value = "shipping"
    page.click(page.importer.submit)
    assert (ds.item(41).output, ds.item(41).source) == ("shipping", "typed by hand")
    file_id = provider.add_file("remote.jsonl", jsonl(*toy_rows(5)).encode())
    page.click(page.panel.import_data)
    page.set(sources.kind, "OpenAI file")
    page.set(sources.openai_file, file_id)
    page.click(page.importer.submit)
    assert (page.panel.dataset.name, page.grid.total) == ("remote", 5)


def test_filters_combine_and_select_all_means_all_that_pass_them(ds, page):
    page.set(page.view.rows.search, "INVOICE")
    page.set(page.view.rows.partition, "train")
    first, *rest = [item.row_number for item in ds.rows("train") if item.output == "billing"]
    page.grid.select_all()
    page.grid.select([first], False)
    assert page.panel.selected_rows == rest
    page.bulk_action("Tag")
    page.bulk.tags.value = "a, b"
    page.click(page.bulk.add_tags)
    page.set(page.view.rows.search, "")
    page.set(page.view.rows.tag, "b")
    assert page.numbers == rest and ds.tags() == ["a", "b"]


def test_opening_paging_and_selecting_read_only_the_rows_on_show(wb, open_page, monkeypatch):
    wb.datasets.create("many", [chat(f"q{n}", "a") for n in range(20_000)])
    read, lines = [], Block.lines
    monkeypatch.setattr(Block, "lines", lambda block: read.extend(block.numbers) or lines(block))
    page = open_page()
    page.grid.go_to(19_992)
    page.settle()
    page.grid.select_all()
    assert page.numbers[-1] == len(page.panel.selected_rows) == 20_000
    assert len(read) < 1100  # a thousand of them are the sample whose tokens are counted


def test_an_item_shows_its_ties_and_is_edited_and_undone(wb, open_page):
    ds = wb.datasets.create("tied", [chat("Hi", "a\r\nb", session_id=2**53 + 1), chat("hi!", "c"), *toy_rows(20)])
    ds.tag(1, ["one, with a comma"])
    page = open_page()
    item = page.view.item
    page.choose(page.grid, 1)
    assert [(tie["row_number"], tie["reason"]) for tie in item.ties.rows] == [(2, "same prompt")]
    assert "9007199254740993" in item.about.value
    page.click(item.edit)
    item.form.input.value = "Hello"
    page.click(item.save)
    assert (item.item.input, item.item.output, item.item.tags) == ("Hello", "a\r\nb", ["one, with a comma"])
    page.click(page.changes.undo)
    assert item.item.input == page.grid.rows[0]["input"] == ds.item(1).input == "Hi"


def test_a_bad_edit_keeps_what_was_typed(ds, page):
    item = page.view.item
    page.choose(page.grid, 2)
    page.click(item.edit)
    item.form.mode.value, item.form.json.value = "JSON", '{"messages": []}'
    page.click(item.save, "dataset_invalid")
    page.grid.choose(3)
    page.panel.wait_idle()
    assert item.editing and item.form.json.value == '{"messages": []}'
    item.form.json.value = json.dumps(chat("New", "row"))
    page.click(item.save)
    assert ds.item(2).row == chat("New", "row") and not item.editing


def test_a_label_that_moves_rows_waits_for_a_yes(ds, page):
    number = int(ds.find(split="train")[0])
    page.bulk_action("Label", [number])
    page.bulk.label.value = "evaluation"
    page.click(page.bulk.apply_label)
    assert "1 row would move" in page.changes.confirm.message.value and ds.item(number).split == "train"
    page.click(page.changes.confirm.yes)
    assert ds.item(number).split == "holdout"


@pytest.mark.parametrize("replaced", [False, True])
def test_a_stale_page_never_acts_on_the_wrong_rows(wb, ds, page, replaced):
    page.bulk_action("Delete", [2])
    other = Workbench(wb.root).datasets
    if replaced:
        other.delete("toy")
        other.create("toy", toy_rows(39, start=1))
    else:
        other["toy"].remove(1)
    page.click(page.changes.confirm.yes, "dataset_changed")
    assert (len(ds), page.grid.total, page.panel.selected_rows) == (39, 39, [])


def test_deleted_rows_come_back_from_the_versions(ds, page):
    page.choose(page.grid, 2)
    page.bulk_action("Delete", [1, 2])
    page.click(page.changes.confirm.yes)
    assert (page.grid.total, page.view.item.item) == (38, None)
    page.set(page.view.tab, "Versions")
    page.choose(page.view.versions.grid, 1)
    page.click(page.changes.confirm.yes)
    assert (len(ds), [row["version"] for row in page.view.versions.grid.rows]) == (40, [3, 2, 1])


def test_duplicates_are_previewed_then_removed_and_the_rest_exported(ds, open_page, tmp_path):
    ds.append(toy_rows(2))
    page = open_page()
    page.bulk_action("Find duplicates")
    page.set(page.bulk.duplicates.level, "prompt")
    assert [(row["row_number"], row["kept"]) for row in page.bulk.duplicates.grid.rows] == [(41, 1), (42, 2)]
    page.click(page.bulk.duplicates.remove)
    page.bulk_action("Export", [3, 4])
    exported = page.bulk.export(tmp_path).read_text().splitlines()
    assert (len(ds), list(map(json.loads, exported))) == (40, toy_rows(4)[2:])


@pytest.mark.parametrize(("action", "number"), [("Relabel", 3), ("Generate", 41)])
def test_only_the_ticked_suggestions_are_accepted(wb, ds, page, provider, action, number):
    provider.reply, form = lambda _: "new text", getattr(page.bulk, action.lower())
    page.bulk_action(action, [2, 3])
    form.author.value, form.model.value, form.instruction.value = ENDPOINT, "writer", "Improve it."
    form.base_url.value = provider.base_url
    page.click(form.ask)
    assert (form.grid.selected_count, ds.manifest.version) == (2, 1)
    wb.datasets.create("other", toy_rows(3))
    for name in ("other", "toy"):
        page.panel.context.dataset = name
        page.settle()
        assert (form.proposal is not None) == (name == "toy")
    form.grid.select([0], False)
    page.click(form.accept)
    assert ds.find(text="new text").tolist() == ds.find(tag="model-labelled").tolist() == [number]


def test_a_rename_is_followed_and_a_taken_name_refused(wb, page):
    wb.datasets.create("taken", toy_rows(3))
    managing = page.view.managing
    page.click(managing.rename)
    managing.new_name.value = "taken"
    page.click(managing.save, "dataset_exists")
    managing.new_name.value = "better"
    page.click(managing.save)
    assert (page.panel.context.dataset, page.view.shown.manifest.name, page.grid.total) == ("better", "better", 40)


def test_add_eval_on_rows_labelled_both_offers_a_diagnostic_or_optimize(wb, open_page):
    ds = wb.datasets.create("both", toy_rows(50), label="both")
    page = open_page()
    steps, context = page.view.steps, page.panel.context
    page.click(steps.add_eval)
    assert context.tab == "datasets"
    page.click(steps.diagnostic)
    assert (context.tab, context.dataset, context.diagnostic) == ("suites", "both", True)
    page.click(steps.optimize)
    page.click(page.changes.confirm.yes)
    assert not context.diagnostic and ds.label_counts() == {"optimize": 50}
    page.click(steps.fine_tune)
    assert context.tab == "train"
