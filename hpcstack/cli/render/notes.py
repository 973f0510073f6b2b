"""A reporter for commands that build nothing."""

from hpcstack.cli.render import output
from hpcstack.installer.reporter import Reporter


class NoteReporter(Reporter):
    """Prints notes and warnings, and shows no progress."""

    def note(self, text: str) -> None:
        output.note(text)

    def warning(self, text: str) -> None:
        output.warning(text)
