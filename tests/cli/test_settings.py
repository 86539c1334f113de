from pathlib import Path

import pytest
from click.testing import CliRunner

from driftline.cli import reference
from driftline.cli.loading import load_settings
from driftline.cli.options import GROUPS
from driftline.errors import DriftlineError
from driftline.settings.model import ModelSettings
from driftline.settings.source import SourceSettings


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(*pairs, group=ModelSettings, **options):
    return load_settings(GROUPS, [group], options, pairs, None)[0]


def test_options_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    (tmp_path / "driftline.toml").write_text(
        "window = 10\nseed = 10\nhorizon = 10\nmax-classes = 10"
    )
    monkeypatch.setenv("DRIFTLINE_SEED", "20")
    monkeypatch.setenv("DRIFTLINE_HORIZON", "20")
    settings = load("max_classes=40", horizon="30")
    assert (settings.window, settings.seed, settings.horizon, settings.max_classes) == (
        10,
        20,
        30,
        40,
    )


def test_a_learners_options_are_merged_and_typed(tmp_path, monkeypatch):
    (tmp_path / "driftline.toml").write_text('model = "ilstm"\n[learner]\ncell = "gru"')
    monkeypatch.setenv("DRIFTLINE_LEARNER__EPOCHS", "3")
    assert load("learner.units=[8,4]").learner == {"cell": "gru", "epochs": 3, "units": (8, 4)}


def test_lists_take_commas(monkeypatch):
    monkeypatch.setenv("DRIFTLINE_CATEGORICAL", "zip,shop")
    reading = load("ignore=a,b", group=SourceSettings)
    assert (reading.ignore, load().categorical) == (["a", "b"], ["zip", "shop"])


@pytest.mark.parametrize(("written", "label"), [("0", "0"), ("false", "false"), ('"ok"', "ok")])
def test_a_label_needs_no_quotes(tmp_path, written, label):
    (tmp_path / "driftline.toml").write_text(f"default_label = {written}")
    assert load().default_label == label


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("windw=3", "Did you mean window"),
        ("window=0", "window: Input should be greater than or equal to 1"),
        ("threshold=nan", "threshold"),
        ("task=clustering", "'classification' or 'regression'"),
        ("window", "KEY=VALUE"),
        ("model=forest", "Unknown model 'forest'. Choose committee"),
        ("model=no.such:Class", "Cannot load"),
        ("model=json:dumps", "not a subclass"),
        ("learner.colour=red", "Unknown setting learner.colour"),
    ],
)
def test_a_wrong_setting_is_named(pair, message):
    with pytest.raises(DriftlineError, match=message):
        load(pair)


def test_a_broken_file_is_named(tmp_path):
    (tmp_path / "driftline.toml").write_text("window = = 3")
    with pytest.raises(DriftlineError, match=r"driftline\.toml is not valid TOML"):
        load()


def test_the_reference_page_lists_todays_settings():
    page = Path(__file__).parents[2] / "docs" / "settings.md"
    assert CliRunner().invoke(reference.settings).output in page.read_text()
