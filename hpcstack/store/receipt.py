"""The receipt: the install record in a prefix. A prefix without a receipt is not installed."""

from typing import Literal

from hpcstack.spec.build_steps import labelled
from hpcstack.spec.node import Node
from hpcstack.spec.source import Origin
from hpcstack.support.json_records import Value

FORMAT = 1

# hpcstack's own folder in each prefix.
METADATA_FOLDER = ".hpcstack"
RECEIPT = f"{METADATA_FOLDER}/receipt.json"
FILE_LIST = f"{METADATA_FOLDER}/files.json"
BUILD_LOG = f"{METADATA_FOLDER}/build.log"
# The value of `needs` for a check that --defer-checks has skipped.
DEFERRED = "hpcstack test"


class CheckResult(Value, frozen=True):
    """The result of one check. `defect` names the known defect that explains a failure.

    `needs` is the hardware that the last host lacked. In that case, an earlier outcome is kept.
    """

    label: str
    outcome: Literal["passed", "not checked", "failed"]
    needs: str = ""
    defect: str = ""

    @property
    def reason(self) -> str:
        """Why the check did not run on the last host."""
        return "as asked" if self.needs == DEFERRED else f"with no {self.needs} here"


class Receipt(Value, frozen=True):
    """The record of one installed package.

    `externals` are the externals that it depends on, and their dependencies. `prefix` is the path
    written into its files. For a package from a binary cache, `cache` and `signer` give the origin,
    and `seconds` is still the build time. `build_tools` describes its build-only dependencies,
    which gc may remove. `built_on` has a digest for each prefix below it that may change.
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
    build_tools: tuple[Node, ...] = ()
    built_on: dict[str, str] = {}

    @property
    def unchecked(self) -> list[CheckResult]:
        return [check for check in self.checks if check.outcome == "not checked"]

    def results_for(self, node: Node) -> dict[str, CheckResult]:
        """Returns the recorded results of the unchanged checks of `node`, by label."""
        labels = [each.label for each in self.checks]
        # Results that share a label, as in the first release, may have been mixed up.
        results = {each.label: each for each in self.checks if labels.count(each.label) == 1}
        earlier = {check: label for label, check in labelled(self.node.checks).items()}
        return {
            label: results[earlier[check]]
            for label, check in labelled(node.checks).items()
            if earlier.get(check) in results and (self.node.files == node.files or not check.run)
        }

    @property
    def failed(self) -> list[CheckResult]:
        """The checks that failed when they were run again, and that no known defect explains."""
        return [check for check in self.checks if check.outcome == "failed" and not check.defect]
