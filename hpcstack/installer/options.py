"""The options of an install."""

from msgspec import Struct, field

from hpcstack.installer.reporter import Reporter


class InstallOptions(Struct, frozen=True):
    dry_run: bool = False
    keep_going: bool = False
    reporter: Reporter = field(default_factory=Reporter)
    slurm: bool = False
    # Whether the user asked for the roots by name, which protects them from gc.
    explicit: bool = True
    # The environment that is being installed, if there is one.
    environment: str = ""
