"""Translates Spack's specs and spec lists, and records everything that cannot be translated."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hpcstack.environments.spack.left_out import LeftOut
from hpcstack.host.compilers import FAMILIES, family_name
from hpcstack.host.cpu_targets import family
from hpcstack.host.platform import is_this_system
from hpcstack.recipes.repository import Repository
from hpcstack.spec.accelerators import ARCH_VARIANTS, INHERITED_SWITCHES
from hpcstack.spec.parser import parse_constraint
from hpcstack.spec.spec import Spec, package_name
from hpcstack.spec.targets import bounds_of
from hpcstack.spec.variants import VariantRequest, variant_name
from hpcstack.spec.version import Version
from hpcstack.support.errors import FileFormatError, HpcstackError

MAX_SPECS = 10_000

_QUOTED = re.compile(r"""("[^"]*"|'[^']*')""")
_PROPAGATED = re.compile(r"(?<!=c)(?:\+\+|~~|(?<!\S)--)([A-Za-z]\w[\w-]*)|([\w-]+)==")
_DIRECT = re.compile(r"%%?\s*([\w.-]+)(\s*@[\w.:,=-]+)?")


def system_of(text: str) -> str:
    """Returns the operating system that a spec names, or an empty string."""
    found = re.search(r"\b(?:os=|arch=[^-\s]+-)([^-\s]+)", text)
    return found[1] if found else ""


def is_other_system(name: str) -> bool:
    return name not in ("", "any", "default_os") and not is_this_system(name)


class SpecTranslator:
    def __init__(self, repository: Repository, leave_out: LeftOut) -> None:
        self.repository, self.leave_out = repository, leave_out
        self.definitions: dict[str, list[str]] = {}
        self.toolchains: dict[str, str] = {}
        self._count = 0

    def _add_to_count(self, specs: int) -> None:
        self._count += specs
        if self._count > MAX_SPECS:
            raise FileFormatError(f"the file expands to more than the limit of {MAX_SPECS} specs")

    def expand(self, items: Any) -> list[str]:
        """Returns the specs of a list, with its `$references` and matrices expanded."""
        texts = []
        for item in items if isinstance(items, list) else [items]:
            if isinstance(item, dict) and "matrix" in item:
                texts += [" ".join(combination) for combination in self.combinations(item)]
            elif isinstance(item, str):
                self._add_to_count(len(named := self._expand_reference(item.strip())))
                texts += named
            else:
                self.leave_out(item, "it is not a spec or a matrix")
        return texts

    def _expand_reference(self, text: str) -> list[str]:
        reference = re.fullmatch(r"\$([%^]?)(\S+)", text)
        if not reference:
            return [text] if text not in ("", "null", "~") else []
        sign, name = reference.groups()
        if name not in self.definitions:
            self.leave_out(text, "there is no such definition")
        return [sign + each.removeprefix(sign) for each in self.definitions.get(name, ())]

    def combinations(self, matrix: dict[str, Any]) -> Iterator[list[str]]:
        """Yields each combination in the order of a spec: package, constraints, dependencies."""
        matrix = dict(matrix)
        rows = matrix.pop("matrix")
        axes = [self.expand(row) for row in (rows if isinstance(rows, list) else [rows])]
        excluded = [self.parse(text) for text in self.expand(matrix.pop("exclude", []))]
        self.leave_out.rest("specs:matrix", matrix)
        self._add_to_count(math.prod(map(len, axes)))
        for combination in itertools.product(*axes) if axes else ():
            words = sorted(
                combination, key=lambda text: (not _names_package(text), text[:1] == "^")
            )
            spec = self.parse(" ".join(words))
            if spec and not any(each and _matches(each, spec) for each in excluded):
                yield words

    def parse(self, written: str) -> Spec | None:
        try:
            return parse_constraint(text) if (text := self._plain(written).strip()) else Spec()
        except HpcstackError as error:
            self.leave_out(written, error.message)
            return None

    def _plain(self, written: str) -> str:
        """Rewrites the syntax that only Spack has."""
        if is_other_system(system := system_of(written)):
            self.leave_out(f"os={system}", "hpcstack builds for the system on which it runs")
        if re.search(r"[%^]\[[^\]]*when=", written):
            self.leave_out(f"the 'when' in {written}", "a dependency cannot have a condition here")
        text = re.sub(r"([%^])\[[^\]]*\]\s*|(?<=[%^])[\w,+-]+=(?=[a-z])", r"\1", written)
        compilers: dict[int, str] = {}

        def without_propagation(found: re.Match[str]) -> str:
            if variant_name(name := found[1] or found[2]) not in (
                *INHERITED_SWITCHES,
                *ARCH_VARIANTS,
            ):
                self.leave_out(
                    f"the propagation of {name} in {written}", "it applies only to that package"
                )
            return found[0][1:] if found[1] else f"{name}="

        def direct_dependency(found: re.Match[str]) -> str:
            text = self.toolchains.get(found[1].lower(), found[1] + (found[2] or "").strip())
            name = package_name(text.partition("@")[0])
            if family_name(name) not in FAMILIES and self.is_known(name):
                return f" ^{text}"
            owner = found.string.count("^", 0, found.start())
            if owner not in compilers:
                compilers[owner] = text
                return f" %{family_name(name)}{text[len(name) :]}"
            if compilers[owner] != text:
                self.leave_out(f"%{text} in {written}", "one compiler builds a package")
            return ""

        parts = _QUOTED.split(text)
        for index in range(0, len(parts), 2):
            part = re.sub(r"\barch=[^-\s]+-[^-\s]+-", "target=", parts[index])
            part = re.sub(r"\b(os|platform)=\S+|\barch=[^-\s]+(-[^-\s]+)?(?!\S)", "", part)
            # This is Spack's default, and means that nothing is compiled for a GPU.
            part = re.sub(rf"\b({'|'.join(ARCH_VARIANTS)}):?=none\b", "", part)
            parts[index] = _DIRECT.sub(
                direct_dependency, _PROPAGATED.sub(without_propagation, part)
            )
        return "".join(parts)

    def is_known(self, name: str) -> bool:
        return bool(self.repository.find(name) or self.repository.providers(name))

    def translate(self, spec: Spec, subject: str = "") -> tuple[Spec | None, bool]:
        """Returns the parts that hpcstack knows, and whether that is all.

        A spec without a name is about the package `subject`.
        """
        named = replace(spec, name=spec.name or subject, dependencies=())
        nodes = [self._node(each) for each in (named, *spec.dependencies)]
        (root, _), *below = nodes
        if root is None:
            return None, False
        dependencies = tuple(each for each, _ in below if each)
        translated = replace(root, name=root.name if spec.name else "", dependencies=dependencies)
        return translated, all(is_whole for _, is_whole in nodes)

    def _node(self, spec: Spec) -> tuple[Spec | None, bool]:
        canonical, problems = self.repository.canonical, {}
        if spec.name and not self.is_known(spec.name):
            self.leave_out(spec, "hpcstack has no recipe for this package")
            return None, False
        if spec.hash:
            problems[f"{spec.name}/{spec.hash}"] = "hpcstack cannot use Spack's hashes"
        if spec.compiler and spec.compiler.name not in FAMILIES:
            problems[f"%{spec.compiler}"] = f"hpcstack knows the compilers {', '.join(FAMILIES)}"
            spec = replace(spec, compiler=None)
        try:
            list(map(family, bounds_of(spec.target)))
        except HpcstackError as error:
            problems[f"target={spec.target}"], spec = error.message, replace(spec, target="")
        known = canonical(replace(spec, variants=(), hash=""))
        variants: list[VariantRequest] = []
        for variant in spec.variants:
            try:
                variants += canonical(Spec(known.name, variants=(variant,))).variants
            except HpcstackError as error:
                problems[f"{spec.name} {variant}"] = error.message
        for item, reason in problems.items():
            self.leave_out(item, reason)
        return replace(known, variants=tuple({v.name: v for v in variants}.values())), not problems


def _names_package(text: str) -> bool:
    return bool(re.match(r"\w[\w.-]*(?![\w.-]*:?=)", text))


def _matches(pattern: Spec, spec: Spec) -> bool:
    """Whether an `exclude` pattern matches a combination of the matrix."""
    versions = [each.low or each.high or Version("0") for each in spec.versions.ranges]
    if pattern.versions and not (versions and all(v in pattern.versions for v in versions)):
        return False
    if pattern.compiler and not (spec.compiler and _matches(pattern.compiler, spec.compiler)):
        return False
    return (
        pattern.name in ("", spec.name)
        and set(pattern.variants) <= set(spec.variants)
        and pattern.target in ("", spec.target)
        and all(any(_matches(p, each) for each in spec.dependencies) for p in pattern.dependencies)
    )
