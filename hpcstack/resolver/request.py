"""The resolver's arguments: the request, and the inputs that it may read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct

from hpcstack.host.inventory import Host
from hpcstack.recipes.overrides import Override
from hpcstack.recipes.repository import Repository
from hpcstack.settings import Settings
from hpcstack.spec.node import Node
from hpcstack.spec.source import Artifact
from hpcstack.spec.spec import Spec
from hpcstack.spec.variants import VariantRequest
from hpcstack.store.store import Store
from hpcstack.support.toml_document import Place


class SourceAvailability(Protocol):
    def is_reachable(self, artifact: Artifact) -> bool: ...

    def is_mirrored(self, artifact: Artifact) -> bool: ...

    def pin_ref(self, url: str, ref: str) -> str: ...


class CachedBuilds(Protocol):
    def nodes(self, names: Collection[str], /) -> list[Node]: ...


class ResolverInputs(Struct, frozen=True):
    settings: Settings
    repository: Repository
    host: Host
    store: Store
    availability: SourceAvailability
    caches: CachedBuilds


class LockedPreference(Struct, frozen=True):
    """A locked node whose choices the resolver prefers. Only the listed `variants` count."""

    node: Node
    variants: frozenset[str]
    compiler: str = ""


@dataclass(frozen=True)
class Request:
    """The specs to resolve. `compiler` and `variants` are defaults for every package."""

    specs: tuple[Spec, ...]
    # The file and line of each spec, if the specs come from a file.
    places: tuple[Place, ...] = ()
    compiler: Spec | None = None
    variants: tuple[VariantRequest, ...] = ()
    overrides: Mapping[str, Override] = field(default_factory=dict)
    preferences: Mapping[str, LockedPreference] = field(default_factory=dict)
    # Locked nodes. Each is reused unchanged if the resolver makes the same choices again.
    locked_nodes: tuple[Node, ...] = ()
    # Whether the roots are only build tools, for which the host's copies are enough.
    as_tools: bool = False
    # Packages to build although they are declared external.
    not_external: frozenset[str] = frozenset()
    # Whether to prefer the versions and variants of installed and cached builds.
    use_installed: bool = True
    use_host_tools: bool = True
    # The hashes of installed and cached builds that must not be reused.
    not_reused: frozenset[str] = frozenset()
