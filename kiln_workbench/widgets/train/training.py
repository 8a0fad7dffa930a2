"""What to train, on what, and where."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from ipywidgets import BoundedIntText, Text, VBox

from kiln_workbench.api.overlap import free_name
from kiln_workbench.api.workbench import Workbench
from kiln_workbench.core.errors import WorkbenchError
from kiln_workbench.core.training_config import GrpoConfig, SftConfig
from kiln_workbench.core.training_request import CORRECTIONS, PROVIDER_OPTIONS
from kiln_workbench.views import html
from kiln_workbench.widgets import kit
from kiln_workbench.widgets.choices import model_options, name_in
from kiln_workbench.widgets.context import Context, DatasetPicker
from kiln_workbench.widgets.train.options import ConfigOptions

HERE, PROVIDER = "here", "provider"
_PLACES = [("This workspace's machine", HERE), ("A provider: rows leave this machine", PROVIDER)]
_NAME_CHARACTERS = 40


class TrainingForm(VBox):  # type: ignore[misc]
    """`place_field`, `hosted` and `options` belong among the advanced options."""

    def __init__(self, wb: Workbench, context: Context, on_change: Callable[[], object]) -> None:
        self._wb, self._context, self.holds_groups = wb, context, False
        self.source = kit.Choice(lambda name: context.set_trait("corrections", name == CORRECTIONS))
        self.picker, self.about = DatasetPicker(wb, context), kit.Html()
        self.name, self.epochs = Text(), BoundedIntText(1, min=1, max=1_000_000)
        self.base_model = Text(continuous_update=False)
        self.base_adapter = kit.Choice(lambda reference: context.set_trait("base_adapter", reference))
        self.place = kit.Choice(lambda _: on_change(), _PLACES)
        self.provider_model = Text(placeholder="Its name there", continuous_update=False)
        self.provider_url = Text(placeholder="$OPENAI_BASE_URL, else OpenAI's", continuous_update=False)
        self.options = ConfigOptions(on_change)
        for control in (self.epochs, self.base_model, self.provider_model, self.provider_url):
            kit.on_change(control, lambda _: on_change())

        self._source_field, self._epochs_field = kit.field("Train on", self.source), kit.field("Epochs", self.epochs)
        self.place_field = kit.field("Train at", self.place)
        self._model_field = kit.field("Base model", self.base_model)
        self._adapter_field = kit.field("Continue from", self.base_adapter)
        self.hosted = kit.row(
            kit.field("Provider's model", self.provider_model),
            kit.field("Provider's address", self.provider_url, "OpenAI-compatible. The key is $OPENAI_API_KEY."),
        )
        named = kit.row(kit.field("Adapter name", self.name), self._epochs_field, weights=[2, 1])
        parts = self._source_field, self.picker, self.about, named, self._model_field, self._adapter_field
        for sometimes in (self._source_field, self._adapter_field, self.hosted):
            kit.show(sometimes, False)
        super().__init__(kit.card(*parts, title="Training").children, _dom_classes=["kw-card"])

    @property
    def data(self) -> str:
        """The request's `dataset`, or "" if there is nothing to train on."""
        return CORRECTIONS if self._context.corrections else self._context.dataset

    @property
    def at_provider(self) -> bool:
        return self.place.value == PROVIDER and not self.holds_groups

    @property
    def model(self) -> str:
        return name_in(self.base_model)

    def request(self) -> dict[str, Any]:
        names = self._option_names()
        given = {
            "output_name": name_in(self.name),
            "epochs": self.epochs.value,
            "base_model": None if self.at_provider else self.base_model.value.strip(),
            "base_adapter": self._context.base_adapter,
        }
        config = {name: value for name, value in given.items() if value and name in names}
        request = {"dataset": self.data, "config": config | self.options.values(names)}
        if self.at_provider:
            address = self.provider_url.value.strip() or None
            request["provider"] = {"base_model": self.provider_model.value.strip(), "base_url": address}
        return request

    def check_options(self, config: dict[str, Any]) -> None:
        """Admission would say the same, with a hint that is meant for code."""
        try:
            self._config_class.parse(config)
        except WorkbenchError as error:
            raise WorkbenchError(error.code, error.message, "Change it under Advanced options.") from None

    def refresh(self) -> None:
        self.picker.refresh()
        self._offer_sources()
        self._offer_models()
        names = self._option_names()
        self.options.offer(names, self._config_class.parse({}).rate)
        kit.show(self._epochs_field, "epochs" in names)
        kit.show(self.place_field, not self.holds_groups)
        kit.show(self._model_field, not self.at_provider)
        kit.show(self.hosted, self.at_provider)
        taken = {*(job["adapter_name"] for job in self._wb.jobs.summaries()), *(one.name for one in self._wb.adapters)}
        stem = "corrected" if self._context.corrections else self.data[:_NAME_CHARACTERS].rstrip(".")
        self.name.placeholder = free_name(f"{stem}-{'grpo' if self.holds_groups else 'sft'}", taken)

    @property
    def _config_class(self) -> type[SftConfig | GrpoConfig]:
        return GrpoConfig if self.holds_groups else SftConfig

    def _option_names(self) -> Collection[str]:
        return PROVIDER_OPTIONS if self.at_provider else self._config_class.model_fields

    def _offer_sources(self) -> None:
        context, waiting = self._context, len(self._wb.corrections.active())
        context.corrections = bool(waiting) and (context.corrections or not context.dataset)
        sources = [("A dataset", ""), (f"{CORRECTIONS} ({waiting:,} waiting)", CORRECTIONS)]
        self.source.offer(sources, CORRECTIONS if context.corrections else "")
        kit.show(self._source_field, bool(waiting and context.dataset))
        kit.show(self.picker, not context.corrections)
        self.holds_groups = False
        if context.corrections:
            self.about.set(html.muted(f"SFT on the corrections that no job has trained on: {waiting:,}."))
        elif context.dataset:
            manifest = self._wb.datasets[context.dataset].manifest
            self.holds_groups = manifest.format == "grpo_groups"
            method = "GRPO on the reward groups" if self.holds_groups else "SFT on the rows"
            rows = html.inline(html.muted(f"{method} of"), html.badge("train"), html.muted("and no other partition."))
            self.about.set(html.counts_bar(**dict(manifest.split_counts)), rows)

    def _offer_models(self) -> None:
        context, adapters = self._context, self._wb.adapters
        self.base_adapter.offer(model_options(self._wb, "No adapter: start afresh"), context.base_adapter, "")
        context.base_adapter = self.base_adapter.value or ""
        kit.show(self._adapter_field, len(self.base_adapter.options) > 1 and not self.at_provider)
        continued = adapters[context.base_adapter] if context.base_adapter else None
        self.base_model.placeholder = continued.base_model if continued else self._wb.base_model
