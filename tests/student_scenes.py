"""A student with the handout follows the printed instructions in JupyterLab."""

import re

from playwright.sync_api import expect
from test_book import ROOT
from test_exercises import ANSWERS, exercises

from dtlearn.views.handout import write_handout


class Student:
    def __init__(self, notebook):
        self.lab = notebook
        self.page = notebook.page
        write_handout(ROOT / "nbs", notebook.home / "class")

    def run(self, chapter, at, command="notebook:run-cell"):
        """The output of a cell, once the command has finished."""
        self.lab.command("docmanager:open", path=f"class/{chapter}")
        self.lab.in_front(f"class/{chapter}")
        self.lab.current(f"content.activeCellIndex = {at}")
        self.lab.command(command)
        outputs = self.lab.current(f"model.cells.get({at}).toJSON().outputs")
        return "".join("".join(output.get("text", output.get("evalue", ""))) for output in outputs)

    def answer(self, chapter, exercise, first):
        """Fill in the starter cell, and return that cell's place. The `first` of a chapter runs the cells above."""
        if first:
            self.lab.open(f"class/{chapter}")
        sources = [cell["source"] for cell in self.lab.current("model.toJSON().cells")]
        at = sources.index(exercise.starter)
        if first:
            self.run(chapter, at, "notebook:run-all-above")
        code = exercise.starter.partition("def ")[0] + ANSWERS[exercise.name]["other"]
        self.page.evaluate(
            "([at, code]) => jupyterapp.shell.currentWidget.model.cells.get(at).sharedModel.setSource(code)", [at, code]
        )
        return at

    def check(self, chapter, at):
        return self.run(chapter, at) + self.run(chapter, at + 1)

    def make_file(self):
        self.lab.command("filebrowser:go-to-path", path="class")
        listing = self.page.locator(".jp-DirListing-content")
        expect(listing).to_contain_text("index.ipynb")
        listing.click(button="right", position={"x": 60, "y": listing.bounding_box()["height"] - 20})
        self.page.get_by_role("menuitem", name="New File").click()
        name = self.page.locator(".jp-DirListing-editor")
        name.fill("my_c45.py")
        name.press("Enter")
        expect(listing).to_contain_text("my_c45.py")
        self.keep("import numpy as np\nimport pandas as pd\n")

    def keep(self, code):
        self.lab.command("docmanager:open", path="class/my_c45.py")
        self.lab.in_front("class/my_c45.py").locator(".cm-content").click()
        self.page.keyboard.press("Control+End")
        self.page.keyboard.insert_text(code)
        self.lab.command("docmanager:save")


def all_correct(said):
    return re.fullmatch(r"(Correct.*\n)+", said)


def carry_work_to_a_later_chapter(notebook):
    student, first, later = Student(notebook), "1_trees/01_parts.ipynb", "1_trees/04_prediction.ipynb"
    [routing], [prediction] = (exercises(ROOT / "nbs" / chapter) for chapter in (first, later))
    assert all_correct(said := student.check(first, student.answer(first, routing, first=True))), said

    at = student.answer(later, prediction, first=True)
    assert re.search(r"In my_proba, line \d+: known = .*\nHint: If my_answer is from", student.check(later, at))
    student.make_file()
    student.keep(ANSWERS[routing.name]["other"])
    assert all_correct(said := student.check(later, at)), said
