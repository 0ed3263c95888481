from nonstick.cli import forms
from nonstick.client import Question


def test_choices_that_are_numbers_are_not_numbered(monkeypatch, capsys):
    typed = iter(["1", "2"])
    monkeypatch.setattr(forms, "_read_line", lambda prompt: next(typed))
    form = {"properties": {"lanes": {"type": "string", "enum": ["2", "4", "8"]}}}
    answer = forms.ask(Question(message="How many?", requested_schema=form))
    assert (answer["content"], list(typed)) == ({"lanes": "2"}, [])
    assert "    - 2\n    - 4\n    - 8\n" in capsys.readouterr().err
