"""The receipt: the record inside a prefix, without which the prefix does not exist."""

from typing import Literal

from hpcstack.spec.node import Node
from hpcstack.spec.source import Origin
from hpcstack.support.records import Value

FORMAT = 1

# hpcstack's own folder in each prefix.
OWN_FOLDER = ".hpcstack"
RECEIPT = f"{OWN_FOLDER}/receipt.json"
CONTENTS = f"{OWN_FOLDER}/files.json"
BUILD_LOG = f"{OWN_FOLDER}/build.log"


class CheckResult(Value, frozen=True):
    """`needs` is what the last host to try it lacked. The outcome of an earlier run then stands."""

    label: str
    outcome: Literal["passed", "not checked", "failed"]
    needs: str = ""


class Receipt(Value, frozen=True):
    """`externals` are the node's direct dependencies that have no receipt of their own.

    `prefix` is the path that its files name. `cache` and `signer` say where it came from, if it
    was not built here; `seconds` is then still the time of its build.
    """

    format: int
    node: Node
    externals: tuple[Node, ...] = ()
    origins: tuple[Origin, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    explicit: bool = False
    sandboxed: bool = False
    installed_at: str = ""
    seconds: float = 0.0
    prefix: str = ""
    cache: str = ""
    signer: str = ""

    @property
    def unchecked(self) -> list[CheckResult]:
        return [check for check in self.checks if check.outcome == "not checked"]

    @property
    def failed(self) -> list[CheckResult]:
        """Checks that failed when they were run again, after the install."""
        return [check for check in self.checks if check.outcome == "failed"]
