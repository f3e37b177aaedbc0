import pytest

from framing.data.errors import InputError
from framing.engine.services.settings import parse_assignment_line, parse_assignments
from framing.engine.services.study_files import load_study, save_study
from framing.engine.study.definition import Study, parse_study
from framing.engine.study.presets import PRESETS
from framing.engine.study.settings import SETTING_GROUPS, Settings, as_typed, make_settings


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"learning_rat": "1"}, "Did you mean learning_rate"),
        ({"learning_rate": "fast"}, "learning_rate cannot be 'fast'"),
        ({"learning_rate": "nan"}, "finite"),
        ({"batch_size": "0"}, "greater than or equal to 1"),
        ({"trainable_layers": "most"}, "'all'"),
        ({"device": "gpu"}, "cuda:0"),
        ({"augment": "en,elvish"}, "elvish"),
        ({"coarse_labels": "a"}, "old:new"),
        ({"coarse_labels": "{a"}, "coarse_labels"),
        ({"threshold_on": "train", "score_training": "false"}, "needs score_training"),
    ],
)
def test_a_bad_setting_is_explained(values, message):
    with pytest.raises(InputError, match=message):
        make_settings(values)


@pytest.mark.parametrize("preset", PRESETS)
def test_settings_survive_being_typed(preset):
    settings = make_settings(PRESETS[preset], {"extra_data": ["a,b.csv"], "extra_labels": {"x, y": ""}})
    assert make_settings({name: as_typed(value) for name, value in settings}) == settings


def test_every_setting_is_in_one_group_and_described():
    grouped = [name for group in SETTING_GROUPS.values() for name in group.model_fields]
    assert sorted(grouped) == sorted(Settings.model_fields)
    assert all(field.description for field in Settings.model_fields.values())


def test_flags_win_over_the_file_and_the_file_over_the_preset():
    text = (
        'preset = "demo"\nmodel = "m"\n[settings]\nmax_length = 7\n[[systems]]\nname = "s"\nsettings = {batch_size = 3}'
    )
    study = parse_study(text, "file")
    [plain], [flagged] = (
        s.resolved_systems("bertastic") for s in (study, study.overridden({"batch_size": "5"}, arms="single"))
    )
    settings = plain.resolved_settings()
    assert (settings.trainable_layers, settings.max_length, settings.batch_size, settings.model) == (2, 7, 3, "m")
    assert (flagged.resolved_settings().batch_size, flagged.arms) == (5, ("single",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds = ", "not valid TOML"),
        ("\nseeds = ]\n", "line 2"),
        ("sedes = 3", "Did you mean seeds"),
        ("batch_size = 3", r"Move it under \[settings\]"),
        ('seeds = "many"', "seeds"),
        ("[settings]\npatiense = 1", "file: Unknown setting 'patiense'"),
        ("seeds = 0", "1 or more"),
        ('arms = ["shufled"]', "Did you mean shuffled"),
        ('[[fusions]]\nsystems = ["a", "b"]', "must name two or more"),
    ],
)
def test_a_bad_study_file_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse_study(text, "file").resolved_systems("demo")


def test_a_saved_study_loads_whole_from_anywhere(tmp_path, monkeypatch):
    (tmp_path / "corpus.csv").touch()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    fields = {"orders": ["en,fr", "williams"], "seeds": 3, "systems": [{"name": "a"}, {"name": "b", "arms": "single"}]}
    save_study(Study(data="corpus.csv", settings={"patience": "5"}, **fields), tmp_path / "elsewhere/study.toml")
    expected = Study(data=str(tmp_path / "corpus.csv"), settings={"patience": 5}, **fields)
    assert load_study(tmp_path / "elsewhere/study.toml") == expected


def test_a_typed_value_may_hold_spaces():
    typed = 'language_column=Written in text_column="a=b c" cluster='
    assert parse_assignment_line(typed) == {"language_column": "Written in", "text_column": "a=b c", "cluster": ""}


def test_a_space_is_a_label_separator_and_no_other_value():
    assert parse_assignments(["label_separator= ", "language= "]) == {"label_separator": "space", "language": ""}
