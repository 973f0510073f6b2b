"""Turns a site's packages into `[externals]` tables, with hpcstack's names and variants."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hpcstack.host.compilers import family_name
from hpcstack.importers.site_package import SitePackage, as_word, closure
from hpcstack.recipes.model import Recipe
from hpcstack.recipes.read_variants import canonical_variants
from hpcstack.recipes.repository import Repository
from hpcstack.settings import DeclaredExternal
from hpcstack.spec.node import RUNTIME_DEPS
from hpcstack.spec.parser import MAX_VARIANTS, parse_condition
from hpcstack.spec.spec import FLAG_NAMES, Spec, package_name
from hpcstack.spec.variants import BINARY, VariantRequest
from hpcstack.spec.version import Version
from hpcstack.support.errors import HpcstackError, did_you_mean

Tables = dict[str, dict[str, Any]]


class Declarations:
    def __init__(self, packages: Mapping[str, SitePackage], repository: Repository) -> None:
        self._packages, self._repository = packages, repository
        self._variants: dict[str, tuple[VariantRequest, ...]] = {}
        for package in packages.values():
            if repository.is_virtual(package.name):
                package.provides.add(package.name)
                package.name = f"site-{package.name}"
            package.name = repository.own_name(family_name(package.name))
            known = set(filter(repository.is_virtual, package.provides))
            package.provides = known | set(repository.known_virtuals_of(package.name))

    def select(self, specs: Sequence[Spec]) -> list[str]:
        """Returns the keys of the packages with these names and versions, or of all."""
        keys = [] if specs else list(self._packages)
        for spec in specs:
            name = self._repository.own_name(family_name(spec.name))
            named = {
                k: p for k, p in self._packages.items() if name in (p.name, *self._virtuals(p))
            }
            found = [key for key, each in named.items() if Version(each.version) in spec.versions]
            if not found:
                versions = ", ".join(sorted({each.version for each in named.values()}))
                typo = did_you_mean(name, {each.name for each in self._packages.values()})
                hint = f"it has the versions {versions}" if versions else typo
                raise HpcstackError(
                    f"the site has no {spec}",
                    hint=hint or "leave out the names to see all its packages",
                    code="not-found",
                )
            keys += found
        return keys

    def tables(self, keys: list[str], declared: Mapping[str, DeclaredExternal]) -> Tables:
        """Declares these packages and their dependencies, except those that are `declared`."""
        own_name = self._repository.own_name
        known = {
            (own_name(d.name), str(d.version), str(d.prefix or "")): k for k, d in declared.items()
        }
        labels: dict[str, str] = {}
        tables: Tables = {}
        for key in closure(keys, self._packages):
            package = self._packages[key]
            # Spack records a system's package once for each compiler that has used it.
            identity = package.name, package.version, package.prefix
            if identity in known and (package.prefix or known[identity] in declared):
                labels[key] = known[identity]
                continue
            stem = package_name(
                "-".join(filter(None, [package.name, package.version, package.tag]))
            )
            free = (f"{stem}-{count}" if count > 1 else stem for count in range(1, 1 << 30))
            label = next(each for each in free if each not in tables and each not in declared)
            labels[key] = known[identity] = label
            table = {
                "spec": self._spec(key),
                "prefix": package.prefix,
                "provides": sorted(package.provides),
                "depends": sorted({labels[k] for k in package.depends if k in labels} - {label}),
                "buildable": True,
            }
            tables[label] = {name: value for name, value in (table | package.more).items() if value}
        return tables

    def _recipe(self, package: SitePackage) -> Recipe | None:
        recipe = self._repository.find(package.name)
        return recipe if recipe and recipe.place else None

    def _virtuals(self, package: SitePackage) -> set[str]:
        recipe = self._recipe(package)
        return package.provides | {each.virtual for each in (recipe.provides if recipe else ())}

    def _spec(self, key: str) -> str:
        package = self._packages[key]
        variants = list(self._stated_variants(package))
        if recipe := self._recipe(package):
            translated = (
                canonical_variants(Spec(variants=(v,)), recipe, lenient=True) for v in variants
            )
            stated = {each.name: each for spec in translated for each in spec.variants}
            variants = list((dict(self._inferred_variants(key, recipe)) | stated).values())
        name, _, version = package.compiler.partition("@")
        compiler = (
            f" %{family_name(package_name(as_word(name)))}@{as_word(version)}" if version else ""
        )
        words = Spec(variants=tuple(variants[:MAX_VARIANTS])).words()
        text = f"{package.name}@{package.version}"
        return text + "".join(w if w[0] in "+~" else f" {w}" for w in words) + compiler

    def _stated_variants(self, package: SitePackage) -> Iterator[VariantRequest]:
        for name, value in package.variants.items():
            words = [str(each) for each in (value if isinstance(value, list) else [value])]
            text = f"{name}={','.join(words)}"
            if isinstance(value, bool):
                text = ("+" if value else "~") + name
            if text not in self._variants:
                self._variants[text] = ()
                is_plain = re.fullmatch(r"[\w+~][\w.,=+-]*", text) and words not in ([], ["none"])
                with contextlib.suppress(HpcstackError):
                    if is_plain and name not in (*FLAG_NAMES, "target"):
                        self._variants[text] = parse_condition(text).variants
            yield from self._variants[text]

    def _inferred_variants(self, key: str, recipe: Recipe) -> Iterator[tuple[str, VariantRequest]]:
        """A switch that brings dependencies is on only if the site's package has them."""
        below = [self._packages[each] for each in closure([key], self._packages)[:-1]]
        names = {name for each in below for name in (each.name, *self._virtuals(each))}
        needs: dict[str, set[str]] = {}
        for each in (each for each in recipe.depends if not RUNTIME_DEPS.isdisjoint(each.types)):
            for switch in each.when.variants if len(each.when.variants) == 1 else ():
                if switch.values == ("true",):
                    needs.setdefault(switch.name, set()).add(
                        self._repository.own_name(each.spec.name)
                    )
        for name, needed in needs.items():
            if name != BINARY:
                yield name, VariantRequest(name, ("true" if needed & names else "false",))
