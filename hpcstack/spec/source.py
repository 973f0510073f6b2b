"""The sources, patches and other downloads of a node."""

from typing import Literal

from hpcstack.support.json_records import Value

AddressKind = Literal["url", "git", "pypi", "debian", "conda", "path"]


class Address(Value, frozen=True):
    """One place to download from.

    `location` is an http, https or file URL; a git repository; `NAME==VERSION` on the Python
    index; Debian's `SOURCE=VERSION` in `suite`; conda-forge's `NAME=VERSION=BUILD`; or the
    absolute path of a source folder. `index` replaces the Python index that pip is set up with.
    """

    kind: AddressKind
    location: str
    suite: str = ""
    index: str = ""

    def __str__(self) -> str:
        return self.location if self.kind in ("url", "path") else f"{self.kind} {self.location}"


class Artifact(Value, frozen=True):
    """One file or source tree to download. All its addresses serve the same bytes.

    A file or a source folder has a `sha256`. A git tree has a `commit`, which may be abbreviated.
    If neither is published, `unpinned` says why, and git checks out `ref`.
    """

    addresses: tuple[Address, ...]
    sha256: str = ""
    commit: str = ""
    ref: str = ""
    unpinned: str = ""
    submodules: bool = True
    unpack: bool = True
    # Only `subdir` is unpacked from the archive, and it goes to `into` in the source tree.
    subdir: str = ""
    into: str = ""
    # Files of a source folder that its digest leaves out, such as the lockfile that holds it.
    ignored: tuple[str, ...] = ()
    # A source folder in development is known by its path, and is built again when it changes.
    develop: bool = False

    @property
    def address(self) -> Address:
        return self.addresses[0]

    @property
    def identity(self) -> str:
        """A string that identifies the content, whatever its address is."""
        if self.develop:
            return f"develop:{self.address.location}"
        if self.sha256:
            return f"sha256:{self.sha256}"
        if self.commit:
            return f"commit:{self.commit}"
        return f"unpinned:{self.address.location}#{self.ref}"


class Source(Value, frozen=True):
    """The main artifact and its resources. `stand_in` marks a fallback source."""

    artifacts: tuple[Artifact, ...]
    prepare: str = ""
    stand_in: bool = False
    binary: bool = False
    proven: bool = False

    @property
    def identity(self) -> str:
        return " ".join(artifact.identity for artifact in self.artifacts)

    def __str__(self) -> str:
        return str(self.artifacts[0].address)


class Patch(Value, frozen=True):
    """A patch: the recipe's `file`, a download, or the file at `path` inside a download."""

    file: str = ""
    artifact: Artifact | None = None
    path: str = ""
    strip: int = 1
    subdir: str = ""


class Origin(Value, frozen=True):
    """The address that a download really came from, and its full checksum or commit id."""

    address: Address
    sha256: str = ""
    commit: str = ""
