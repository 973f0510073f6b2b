"""A recipe as it is written, before any version is chosen or condition is evaluated."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from hpcstack.spec.build_steps import Build, Check, EnvChange, SourceEdit
from hpcstack.spec.node import EdgeType, Metadata
from hpcstack.spec.source import Artifact, Patch
from hpcstack.spec.spec import ALWAYS, Spec
from hpcstack.spec.variants import BINARY, VariantValue
from hpcstack.spec.version import Version, VersionSet
from hpcstack.support.toml_document import Place

T = TypeVar("T")
DefectKind = Literal["wrong-results", "data-loss", "security", "crash", "performance"]


class Conditional(Struct, Generic[T], frozen=True):
    """Items that apply if a condition holds, and other items that apply if it does not."""

    when: Spec
    then: tuple[T, ...]
    otherwise: tuple[T, ...] = ()


class Dependency(Struct, frozen=True):
    """A dependency. `place` is None if it is implied. `allows_host_copy` allows the host's copy."""

    spec: Spec
    types: tuple[EdgeType, ...]
    when: Spec = ALWAYS
    reason: str = ""
    place: Place | None = None
    allows_host_copy: bool = False
    external: bool = False


class SourceOption(Struct, frozen=True):
    """One source of a version. `stand_in` marks a fallback source."""

    main: Artifact
    place: Place
    when: Spec = ALWAYS
    resources: tuple[Conditional[Artifact], ...] = ()
    prepare: str = ""
    depends: tuple[Dependency, ...] = ()
    stand_in: bool = False
    binary: bool = False
    proven: bool = False
    edits: tuple[SourceEdit, ...] = ()

    @property
    def required_artifacts(self) -> list[Artifact]:
        """The artifacts that every build from this source downloads."""
        return [
            self.main,
            *(a for each in self.resources if each.when == ALWAYS for a in each.then),
        ]


class Release(Struct, frozen=True):
    version: Version
    sources: tuple[SourceOption, ...]
    preferred: bool = False


class Variant(Struct, frozen=True):
    """A build option. Without `values`, a variant that is not a switch accepts any value.

    If the host has the feature `default_needs`, `default_then` replaces the default.
    """

    name: str
    default: VariantValue
    place: Place
    description: str = ""
    values: tuple[str, ...] = ()
    when: Spec = ALWAYS
    aliases: tuple[str, ...] = ()
    default_needs: str = ""
    default_then: VariantValue = False
    omit_when_off: bool = False

    @property
    def is_switch(self) -> bool:
        return isinstance(self.default, bool)

    @property
    def is_multi(self) -> bool:
        return isinstance(self.default, tuple)

    def default_for(self, features: frozenset[str]) -> VariantValue:
        return self.default_then if self.default_needs in features else self.default


class Conflict(Struct, frozen=True):
    """A combination that cannot work: `when`, together with the other fields that are set.

    `building` is a condition on a package that is compiled with this one as a build dependency.
    `host` has version ranges of the host's driver, glibc and GPU architecture. `external`
    limits the conflict to externals, or to packages that hpcstack installs.
    """

    when: Spec
    reason: str
    place: Place
    building: Spec | None = None
    host: Mapping[str, VersionSet] = {}
    compiler_lacks: str = ""
    external: bool | None = None


class Defect(Struct, frozen=True):
    """A known defect of the builds that satisfy `when`, unless an edit or a patch fixed it.

    `checks` are the names of the checks that fail because of it.
    """

    name: str
    kind: DefectKind
    description: str
    url: str
    place: Place
    when: Spec = ALWAYS
    host: Mapping[str, VersionSet] = {}
    checks: tuple[str, ...] = ()

    @property
    def harms_results(self) -> bool:
        return self.kind in ("wrong-results", "data-loss")


class ProvidedVirtual(Struct, frozen=True):
    """A virtual that a package provides. Its versions are those of the interface."""

    virtual: str
    version: Version | None = None
    when: Spec = ALWAYS
    preferred: bool = False
    libraries: tuple[str, ...] = ()

    def serves(self, spec: Spec) -> bool:
        return self.virtual == spec.name and (self.version is None or self.version in spec.versions)


class PatchRule(Struct, frozen=True):
    """A patch. With `from_package`, it is the file at `patch.path` in that package's source."""

    patch: Patch
    place: Place
    when: Spec = ALWAYS
    from_package: Spec | None = None
    folder: Path | None = None
    fixes: tuple[str, ...] = ()


class EditRule(Struct, frozen=True):
    edit: SourceEdit
    place: Place
    when: Spec = ALWAYS
    fixes: tuple[str, ...] = ()


# The keys of a build that are true, false, or a condition.
BUILD_SWITCHES = ("fast_shell", "parallel_subdirs")


class BuildRule(Struct, frozen=True):
    """One [[build]] table. `plain` has the keys that take no condition."""

    plain: Build
    when: Spec = ALWAYS
    lists: Mapping[str, tuple[Conditional[Any], ...]] = {}
    switches: Mapping[str, Spec] = {}


class Detection(Struct, frozen=True):
    """How to recognise an installation that hpcstack did not make."""

    programs: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    args: tuple[str, ...] = ("--version",)
    version: str = r"([0-9]+(?:\.[0-9]+)+)"
    version_file: str = ""
    version_in_path: bool = False
    folders: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    variants: Mapping[str, tuple[str, ...]] = {}
    link: bool = False


class NetworkTestTable(Struct, frozen=True):
    """A [network_test] as written. A provider's table adds to the table of its virtual."""

    place: Place
    name: str = ""
    needs: str = ""
    files: tuple[str, ...] = ()
    build: str = ""
    run: str = ""
    timeout: int = 0
    reports: tuple[str, ...] = ()
    debug_lines: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    tcp_advice: tuple[Conditional[str], ...] = ()


class Virtual(Struct, frozen=True):
    """The checks that all providers of a virtual share. Their files lie in `folder`.

    `external_providers` names providers that have no recipe, and may be declared as externals.
    `external_libraries` are the sets of libraries that an external may have, the best first.
    """

    name: str
    folder: Path
    checks: tuple[Conditional[Check], ...]
    external_providers: tuple[str, ...] = ()
    external_libraries: tuple[tuple[str, ...], ...] = ()
    network_test: NetworkTestTable | None = None


class Recipe(Struct, frozen=True):
    name: str
    # None for a package that is only an external, and so has no recipe file.
    place: Place | None = None
    facts: Metadata = Metadata()
    aliases: tuple[str, ...] = ()
    git: str = ""
    # The newest first.
    releases: tuple[Release, ...] = ()
    variants: Mapping[str, Variant] = {}
    spellings: Mapping[str, Spec] = {}
    provides: tuple[ProvidedVirtual, ...] = ()
    provides_pip: tuple[Conditional[str], ...] = ()
    index_versions: str = ""
    depends: tuple[Dependency, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    patches: tuple[PatchRule, ...] = ()
    builds: tuple[BuildRule, ...] = ()
    checks: tuple[Conditional[Check], ...] = ()
    env: tuple[Conditional[EnvChange], ...] = ()
    detect: Detection | None = None
    edits: tuple[EditRule, ...] = ()
    defects: tuple[Defect, ...] = ()
    network_test: NetworkTestTable | None = None
    # Messages about keys that have no effect.
    warnings: tuple[str, ...] = ()

    @property
    def folder(self) -> Path | None:
        return self.place.document.path.parent if self.place else None

    @property
    def default_release(self) -> Release:
        """The version that a spec without a version gets, if every source is reachable."""
        return self.ranked(binary=self._defaults_to_binary)[0]

    @property
    def is_default_proven(self) -> bool:
        """Whether hpcstack has built the default version from upstream's own source."""
        sources = self.default_release.sources if self.releases else ()
        usual = (each for each in sources if each.binary == self._defaults_to_binary)
        return any(each.proven and not each.stand_in for each in usual)

    @property
    def _defaults_to_binary(self) -> bool:
        is_wanted = BINARY in self.variants and self.variants[BINARY].default
        return bool(is_wanted and self.ranked(binary=True)) or not self.ranked(binary=False)

    def without_omitted(self, values: Mapping[str, VariantValue]) -> dict[str, VariantValue]:
        """Drops the switches that are off and have `omit_when_off`."""
        omitted = {name for name, each in self.variants.items() if each.omit_when_off}
        return {name: value for name, value in values.items() if value or name not in omitted}

    def ranked(self, *, binary: bool) -> list[Release]:
        """Sorts the versions: preferred ones, other releases, pre-releases; each newest first."""
        return sorted(
            (each for each in self.releases if any(s.binary == binary for s in each.sources)),
            key=lambda each: (not each.preferred, not each.version.is_release),
        )
