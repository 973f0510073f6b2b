"""The errors that users see. Each names its cause and, where there is one, the next step."""

import errno
import shlex
from collections.abc import Iterable

_MAX_DETAILS = 20


class HpcstackError(Exception):
    """A failure with an explanation.

    `details` are lines of evidence, `hint` is the next step, and `commands` are whole command
    lines that follow the hint. `code` names the kind of error, as docs/reference/errors.md lists.
    """

    code = "error"

    def __init__(
        self,
        message: str,
        *,
        details: Iterable[str] = (),
        hint: str = "",
        commands: Iterable[str] = (),
        code: str = "",
    ) -> None:
        super().__init__(message)
        self.message, self.code = message, code or self.code
        self.details = list(details)
        self.hint = hint
        self.commands = list(commands)

    def add_hint(self, sentence: str) -> None:
        self.hint = f"{self.hint}. {sentence}" if self.hint else sentence

    def __str__(self) -> str:
        blocks = [self.message]
        if self.details:
            blocks.append("\n".join(f"  {line}".rstrip() for line in self.details))
        if self.hint:
            blocks.append("\n  ".join([f"hint: {self.hint}", *self.commands]))
        return "\n\n".join(blocks)


class UsageError(HpcstackError):
    """The command's arguments are wrong."""

    code = "usage"


class FileFormatError(HpcstackError):
    """A recipe, environment, setting or record is unreadable or invalid."""

    code = "invalid-file"


class NewerFormatError(FileFormatError):
    """A newer release of hpcstack wrote the file."""

    code = "newer-format"


class Damaged(HpcstackError):
    """A file that hpcstack wrote is gone or damaged. `scope` is the arguments for `repair`."""

    code = "damaged"

    def __init__(self, subject: str, problems: Iterable[str], *scope: str) -> None:
        details = list(dict.fromkeys(problems))
        if (more := len(details) - _MAX_DETAILS) > 0:
            details[_MAX_DETAILS:] = [f"and {more} more"]
        command = shlex.join(["hpcstack", "repair", *scope, "-y"])
        super().__init__(
            f"{subject} is damaged", details=details, hint="to repair it:", commands=[command]
        )


class SeveralFailures(HpcstackError):
    """Several packages failed in one install."""

    code = "several-failures"

    def __init__(self, failures: list[HpcstackError]) -> None:
        lines = (line for each in failures for line in (*str(each).splitlines(), ""))
        super().__init__(f"{len(failures)} packages failed", details=list(lines)[:-1])
        self.failures = failures


def os_error(error: OSError) -> HpcstackError:
    """Converts an OSError to an error with a hint for the user."""
    hints = {
        errno.ENOSPC: "free some disk space there; 'hpcstack gc' shows what it can remove",
        errno.EDQUOT: "the quota is used up; 'hpcstack gc' shows what it can remove",
        errno.EACCES: "check its permissions, or set HPCSTACK_ROOT to a folder of your own",
        errno.EROFS: "set HPCSTACK_ROOT to a folder that you can write to",
    }
    where = f"{error.filename}: " if error.filename else ""
    hint = hints.get(error.errno or 0, "")
    return HpcstackError(f"{where}{error.strerror or error}", hint=hint, code="os-error")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint that names the nearest of `known`, or an empty string if none is near."""
    from difflib import get_close_matches  # noqa: PLC0415

    names = sorted(set(known))
    # difflib ranks swapped letters low, although they are the most common typo.
    start = word[:100]
    swapped = {word[:i] + word[i : i + 2][::-1] + word[i + 2 :] for i in range(len(start))}
    nearest = [each for each in names if each in swapped] or get_close_matches(start, names, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else ""
