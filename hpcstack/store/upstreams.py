"""Upstreams: other roots, whose packages this root uses and never changes.

ROOT/upstream has a link to each such package that this root has used. The package is then still
found by commands that do not read the manifest which names the upstream.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from hpcstack.store.layout import opt_folder
from hpcstack.store.receipt import RECEIPT
from hpcstack.support.errors import HpcstackError
from hpcstack.support.files import link_atomically


class Upstreams:
    def __init__(self, root: Path, roots: Iterable[Path]) -> None:
        self.folder, self.opts = root / "upstream", [opt_folder(each) for each in roots]
        links = filter(Path.is_symlink, self.folder.glob("[!.]*"))
        # The prefix that each link leads to, by its name.
        self.linked = {link.name: link.readlink() for link in links}

    def require(self) -> None:
        """Fails if an upstream is out of reach, because its packages would all be built again."""
        for opt in self.opts:
            root = opt.parent
            is_new = os.path.exists(root / "config.toml") and not os.path.exists(opt)
            if is_new or os.access(opt, os.R_OK | os.X_OK):
                continue
            problem = "cannot be read" if os.path.exists(root) else "does not exist"
            if os.access(root, os.R_OK | os.X_OK) and not os.path.exists(opt):
                problem = "is not a root of hpcstack"
            raise HpcstackError(
                f"the upstream {root} {problem}",
                hint="mount that folder, get access to it, or correct the setting 'upstreams'",
                code="invalid-setting",
            )

    def opt_of(self, name: str) -> Path | None:
        """Returns the folder of prefixes in which an upstream has this package."""
        linked = [self.linked[name].parent] if name in self.linked else []
        opts = (*linked, *self.opts)
        return next((opt for opt in opts if os.path.exists(f"{opt}/{name}/{RECEIPT}")), None)

    def folders(self) -> Iterator[str]:
        yield from (name for name, prefix in self.linked.items() if os.path.exists(prefix))
        yield from (
            name for opt in self.opts if os.access(opt, os.R_OK) for name in os.listdir(opt)
        )

    def link(self, prefix: Path) -> None:
        if self.linked.get(prefix.name) != prefix:
            link_atomically(self.folder / prefix.name, prefix)
            self.linked[prefix.name] = prefix

    def unlink(self, name: str) -> None:
        if self.linked.pop(name, None):
            (self.folder / name).unlink(missing_ok=True)
