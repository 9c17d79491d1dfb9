"""The checks of the coding exercises judge rightly. `answers.toml` has other right solutions, and likely mistakes."""

import io
import json
import re
import tomllib
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from test_book import CHAPTERS, ROOT, links, prose

import dtlearn as dt
from dtlearn.views.exercises import check, load_earlier
from dtlearn.views.handout import write_handout

ANSWERS = tomllib.loads((Path(__file__).parent / "answers.toml").read_text(encoding="utf-8"))


class Exercise(NamedTuple):
    name: str
    starter: str
    checking: str
    solution: str


def exercises(path):
    cells = ["".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"]]
    for at, source in enumerate(cells):
        if source.startswith("# Your code"):
            solution = re.search(r"<details>.*?```python\n(.*?)```", cells[at + 2], re.DOTALL)[1]
            yield Exercise(re.search(r"def (\w+)", source)[1], source, cells[at + 1], solution)


EXERCISES = [exercise for path in CHAPTERS for exercise in exercises(path)]
each_exercise = pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.name)


def verdict(exercise, code, earlier=lambda exercise: exercise.solution):
    """What the check prints for some code, once the earlier exercises are done."""
    names = {"np": np, "pd": pd, "dt": dt, "check": check}
    for done in EXERCISES[: EXERCISES.index(exercise)]:
        exec(earlier(done), names)
    with redirect_stdout(io.StringIO()) as said, np.errstate(all="ignore"):
        exec(f"{code}\n{exercise.checking}", names)
    return said.getvalue()


def passes(said):
    return bool(said) and all(line.startswith("Correct") for line in said.splitlines())


def test_every_exercise_has_other_answers():
    assert sorted(exercise.name for exercise in EXERCISES) == sorted(ANSWERS)
    assert all(answers["wrong"] for answers in ANSWERS.values())


@each_exercise
def test_the_starter_fails_and_the_solution_passes(exercise, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # away from any reader's file
    assert set(verdict(exercise, exercise.starter).splitlines()) == {"Not written yet."}
    assert passes(said := verdict(exercise, exercise.solution)), said


@each_exercise
def test_another_style_passes(exercise):
    def other(exercise):
        return ANSWERS[exercise.name]["other"]

    assert passes(said := verdict(exercise, other(exercise), earlier=other)), said


@each_exercise
def test_a_likely_mistake_gets_its_hint(exercise):
    misjudged = []
    for right, wrong, hint in ANSWERS[exercise.name]["wrong"]:
        assert right in exercise.solution
        said = verdict(exercise, exercise.solution.replace(right, wrong.replace(r"\n", "\n")))
        if hint not in said.partition("Hint: ")[2].partition("\n")[0]:
            misjudged.append((wrong, said))
    assert not misjudged, misjudged


def test_an_error_is_shown_with_its_function_and_line(tmp_path, capsys):
    file, names = tmp_path / "my_c45.py", {}
    file.write_text("def my_gain(table):\n    return [my_entropy(b) for b in table]\ndef typo():\n    return totl\n")
    load_earlier(file, names)
    check(names["my_gain"], ("a table", ([[1]],), 0, "Divide."))
    check(names["typo"], ("nothing", (), 0, "Divide."))
    said = capsys.readouterr().out
    assert "In my_gain, line 2: return [my_entropy(b)" in said and "If my_entropy is from an earlier chapter" in said
    assert "In typo, line 4: return totl" in said and "spelling" in said and "Divide" not in said


def test_messages_show_plain_values(capsys):
    check(lambda: {np.str_("a"): (np.float64(1) / 3, np.arange(2))}, ("a case", (), [np.float32(0.5)], "A hint."))
    check(lambda: None, ("a case", (), 1, "A hint."))
    check(lambda: {"a": 1}, ("a dictionary", (), ["a"], "Give a list."))
    said = capsys.readouterr().out
    assert "gave {'a': (0.3333, [0, 1])}, but should give [0.5]." in said
    assert "`return` is missing" in said and "Give a list" in said


def test_the_teachers_order_needs_nothing_from_a_later_lesson(capsys):
    by_name = {exercise.name: exercise for exercise in EXERCISES}
    order = re.findall(r"`(my_\w+)`", prose(ROOT / "nbs" / "teaching.ipynb"))
    assert set(order) == {name for name in by_name if name.startswith("my_")} - {"my_gini_index"}
    names = {"np": np, "pd": pd, "dt": dt, "check": check}
    for name in order:
        exec(f"{by_name[name].solution}\n{by_name[name].checking}", names)
        assert passes(said := capsys.readouterr().out), (name, said)


def test_the_handout_has_every_question_and_no_solution(tmp_path):
    def code(path):
        return [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]

    def numbered(text):
        return re.findall(r"(?m)^\*\*\d+\.\*\* .*", text)

    write_handout(ROOT / "nbs", tmp_path / "class")
    for chapter in CHAPTERS:
        copy = tmp_path / "class" / chapter.relative_to(ROOT / "nbs")
        assert "<details" not in prose(copy) and numbered(prose(copy)) == numbered(prose(chapter))
        assert not any(exercise.solution in prose(copy) for exercise in exercises(chapter))
        assert code(copy) == code(chapter) and all(to.exists() for to in links(copy) if to.suffix != ".md")
    with pytest.raises(FileExistsError):
        write_handout(ROOT / "nbs", tmp_path / "class")
