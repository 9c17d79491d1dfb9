"""Driving JupyterLab, and the drawings in it, from a test."""

from itertools import count

import nbformat
from playwright.sync_api import expect


class Notebook:
    """A notebook of one cell, which each test fills with its own code."""

    def __init__(self, page, address, home):
        self.page = page
        self.home = home
        self.runs = count(1)
        page.goto(address)
        page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'")
        self.run("import dtlearn as dt")

    def command(self, name, **arguments):
        """The result is dropped: it can be a whole panel, which takes seconds to copy to Python."""
        self.page.evaluate(
            "async ([name, args]) => void await jupyterapp.commands.execute(name, args)", [name, arguments]
        )

    def run(self, code):
        """Run the code, and return the cell's output."""
        self.page.evaluate(
            "code => jupyterapp.shell.currentWidget.model.cells.get(0).sharedModel.setSource(code)", code
        )
        self.command("notebook:run-cell")
        expect(self.page.locator(".jp-InputPrompt").first).to_have_text(f"[{next(self.runs)}]:")
        output = self.page.locator(".jp-Cell-outputArea").first
        assert "Traceback" not in output.inner_text(), output.inner_text()
        return output

    def create(self, name, *sources):
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        kernel = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), self.home / name)

    def reload(self, name):
        """Load the page again, with only this notebook open."""
        self.page.goto(f"{self.page.url.split('/lab')[0]}/lab/tree/{name}?reset")
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
        )

    def in_front(self, name):
        """The panel of another notebook, once it has opened."""
        self.page.wait_for_function("name => jupyterapp.shell.currentWidget.context?.path == name", arg=name)
        self.current("context.ready")
        return self.page.locator(f"#{self.current('id')}")

    def open(self, name, **options):
        """The panel of another notebook, once its kernel is ready."""
        self.command("docmanager:open", path=name, **options)
        panel = self.in_front(name)
        self.page.wait_for_function("jupyterapp.shell.currentWidget.sessionContext.kernelDisplayStatus == 'idle'")
        return panel

    def close(self):
        """Save and close the notebook in front. Its kernel lives on."""
        panel = self.page.locator(f"#{self.current('id')}")
        self.current("context.save()")
        self.current("close()")
        expect(panel).to_have_count(0)

    def current(self, expression):
        return self.page.evaluate(f"jupyterapp.shell.currentWidget.{expression}")


def node(within, number):
    return within.locator(f'.dt-node[data-node="{number}"]')


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def expect_pictures(within, number):
    """So many images, each of which the browser could draw."""
    expect(within.locator(".jp-OutputArea-output img")).to_have_count(number)
    for image in within.locator(".jp-OutputArea-output img").all():
        assert image.evaluate("image => image.decode().then(() => image.naturalHeight)") > 40
