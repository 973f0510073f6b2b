"""The `[modules]` table, which describes a module tree with the site's own names."""

import re

from hpcstack.spec.placeholders import VERSION_SPELLINGS, Placeholder, substitute
from hpcstack.spec.spec import package_name
from hpcstack.support.toml_schema import Flag, ListOf, MapOf, Table, Text

DEFAULT_NAME = "{name}/{version}"
MODULE_NAME = r"[\w+][\w.+-]*(/[\w+][\w.+-]*)*"


def name_template(text: str) -> str:
    def sample(placeholder: Placeholder) -> str:
        _, field, spelling = placeholder
        if field not in ("name", "version", "hash") or spelling not in VERSION_SPELLINGS:
            raise ValueError(
                "a module's name can have {name}, {version} and {hash}, also of a dependency, "
                "as in {compiler.name} or {mpi.version}"
            )
        return "x"

    if not re.fullmatch(MODULE_NAME, substitute(text.strip(), sample), re.ASCII):
        raise ValueError(f"{text[:100]!r} does not give a module's name such as zlib/1.3.1")
    return text.strip()


MODULES = Table(
    {
        "name": Text("The pattern of the modules' names, such as {name}/{version}", name_template),
        "names": MapOf(Text(parse=name_template), "Patterns for single packages", key=package_name),
        "hierarchy": ListOf(
            Text(parse=package_name),
            "The levels of Lmod's hierarchy: compiler, and virtuals such as mpi",
            or_one=True,
        ),
        "build_paths": Flag("Whether these modules also set CPATH and LIBRARY_PATH"),
    },
    "A second module tree, with the site's own names",
)
