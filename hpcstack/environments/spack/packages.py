"""Converts the requirements and preferences in Spack's section `packages`."""

from dataclasses import replace
from typing import Any

from hpcstack.environments.manifest.model import variant_names
from hpcstack.environments.spack.reader import as_items, as_table, as_text, as_texts, is_true
from hpcstack.environments.spack.specs import SpecTranslator
from hpcstack.settings.packages import ALL
from hpcstack.spec.spec import ALWAYS, Spec
from hpcstack.spec.variants import VariantRequest


class PackagesConverter:
    def __init__(self, specs: SpecTranslator) -> None:
        self._specs, self._leave_out = specs, specs.leave_out
        self.tables: dict[str, dict[str, Any]] = {}
        self.providers: dict[str, list[str]] = {}
        # The variants that all packages prefer, and the compiler that all require.
        self.variants: dict[str, VariantRequest] = {}
        self.compiler = ""

    def add(self, written: str, table: dict[str, Any]) -> None:
        path, repository = f"packages:{written}", self._specs.repository
        for virtual, names in self._leave_out.table(
            f"{path}:providers", table.pop("providers", {})
        ).items():
            self._add_providers(virtual, as_texts(names))
        if written != ALL and not (self._specs.is_known(written) or repository.is_virtual(written)):
            if table:
                self._leave_out(
                    f"{path} ({', '.join(table)})", "hpcstack has no recipe for this package"
                )
            return
        name = repository.own_name(written)
        if "buildable" in table:
            self.tables.setdefault(name, {})["buildable"] = is_true(table.pop("buildable"))
        for kind in ("require", "conflict", "prefer"):
            for item in as_items(table.pop(kind, [])):
                self._add_item(name, kind, item, f"{path}:{kind}")
        for key, sign in (("version", "@"), ("compiler", "%"), ("target", "target=")):
            self._add_rule(name, "prefer", [sign + each for each in as_texts(table.pop(key, []))])
        for text in as_texts(table.pop("variants", [])):
            self._add_variants(name, text)
        self._leave_out.rest(path, table)

    def _add_providers(self, virtual: str, texts: list[str]) -> None:
        specs = list(filter(None, (self._translated(each, "", "prefer") for each in texts)))
        if specs:
            self.providers[virtual] = list(dict.fromkeys(each.name for each in specs))
        for spec in (each for each in specs if each != Spec(each.name)):
            self._add_rule(spec.name, "prefer", [str(replace(spec, name=""))])

    def _add_variants(self, name: str, text: str) -> None:
        """Each variant is a preference of its own, so that one can give way without the others."""
        if (spec := self._translated(text, name, "prefer")) is None:
            return
        for variant in spec.variants:
            if name == ALL:
                self.variants[variant.name] = variant
            else:
                self._add_rule(name, "prefer", [str(variant)])
        self._add_rule(name, "prefer", [str(replace(spec, variants=()))])

    def _add_item(self, name: str, kind: str, item: Any, path: str) -> None:
        table = as_table(item) if isinstance(item, dict) else {"spec": item}
        texts = [t for key in ("spec", "any_of", "one_of") for t in as_texts(table.pop(key, []))]
        self._add_rule(name, kind, texts, as_text(table.pop("when", "")))
        self._leave_out.rest(path, table)

    def _add_rule(self, name: str, kind: str, texts: list[str], when: str = "") -> None:
        condition = self._translated(when, name, "when")
        options = [self._translated(text, name, kind) for text in texts]
        specs = [each for each in options if each is not None]
        rules = self.tables.setdefault(name, {}).setdefault(kind, [])
        if any(each.flags for each in specs):
            if kind == "require" and len(options) == 1 and condition == ALWAYS:
                rules.append(str(Spec(flags=specs[0].flags)))
            else:
                flags = Spec(flags=tuple(flag for each in specs for flag in each.flags))
                self._leave_out(
                    f"packages:{name}:{kind} {flags}",
                    "flags can only be required, with no condition",
                )
                specs = [each for each in specs if kind != "conflict" or not each.flags]
            specs = [replace(each, flags=()) for each in specs]
        # An alternative of which nothing is left always holds.
        if condition is None or not specs or (kind == "require" and ALWAYS in specs):
            return
        words = [str(each) for each in specs if each != ALWAYS]
        if condition != ALWAYS and words:
            rules.append({"any_of": words, "when": str(condition)})
        elif words:
            rules.append({"any_of": words} if words[1:] else words[0])
            if (name, kind, len(specs)) == (ALL, "require", 1) and specs[0].compiler:
                self.compiler = str(specs[0].compiler)

    def _translated(self, text: str, name: str, kind: str) -> Spec | None:
        """Without one of its parts, a conflict or a condition would cover more than it should."""
        if (spec := self._specs.parse(text)) is None:
            return None
        is_package = name != ALL and self._specs.repository.find(name)
        translated, is_whole = self._specs.translate(spec, name if is_package else "")
        if translated and name == ALL:
            names = {each.name for each in translated.variants}
            unknown = names - variant_names(self._specs.repository, until=names)
            for variant in (each for each in translated.variants if each.name in unknown):
                self._leave_out(f"packages:all {variant}", "no package has this variant")
            known = tuple(each for each in translated.variants if each.name not in unknown)
            translated, is_whole = replace(translated, variants=known), is_whole and not unknown
        if translated and any(part.git for part in translated.walk()):
            self._leave_out(
                f"packages:{name}:{kind} {text}", "put a git ref into the package's spec"
            )
            return None
        if not is_whole and kind in ("conflict", "when"):
            self._leave_out(
                f"packages:{name}:{kind} {text}", "a part of it is unknown, so its rule is dropped"
            )
            return None
        return translated
