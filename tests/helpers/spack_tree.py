"""A Spack install tree, made after the JSON schemas of Spack's records."""

import base64
import hashlib
import json

from hpcstack.host.platform import this_platform

SYSTEM, _, FAMILY = this_platform().rsplit("-", 2)


class SpackTree:
    """`version` is that of the spec files: 3 for Spack 0.20, 4 for 0.21 to 0.23, and 5 for 1.x."""

    def __init__(self, folder, version=4):
        self.folder, self.version = folder, version
        self.nodes, self.prefixes = {}, {}

    def add(
        self,
        label,
        depends=(),
        *,
        compiler="gcc@12.2.0",
        system=SYSTEM,
        target=FAMILY,
        external=None,
        **variants,
    ):
        """Returns the hash. A dependency is a hash, or a hash with its types and its virtuals."""
        name, version = label.split("@")
        edges = [
            (each, ["build", "link"], []) if isinstance(each, str) else each for each in depends
        ]
        flags = {key: [] for key in ("cflags", "cppflags", "cxxflags", "fflags", "ldflags")}
        node = {
            "name": name,
            "version": version,
            "arch": {
                "platform": "linux",
                "platform_os": system,
                "target": {
                    "name": target,
                    "vendor": "generic",
                    "features": [],
                    "generation": 0,
                    "parents": [],
                },
            },
            "namespace": "builtin",
            "parameters": {"build_system": "generic", **variants, **flags},
        }
        if external:
            node["external"] = {"path": str(external), "module": None, "extra_attributes": {}}
        if self.version < 5:
            node["compiler"] = dict(zip(("name", "version"), compiler.split("@"), strict=True))
        elif not external:
            gcc = self.add(compiler, external="/usr")
            edges.append((gcc, ["build"], ["c"]))
            if name != "gcc-runtime":
                edges.append((self.add("gcc-runtime@12.2.0", compiler=compiler), ["link"], []))
        node["dependencies"] = [self._edge(*each) for each in edges]
        digest = hashlib.sha1(json.dumps(node).encode()).digest()
        key = node["hash"] = base64.b32encode(digest).decode().lower()
        self.nodes[key] = node
        own = (
            self.folder
            / f"linux-{system}-{target}"
            / compiler.replace("@", "-")
            / f"{name}-{version}-{key}"
        )
        self.prefixes[key] = external or own
        if not external:
            (own / ".spack").mkdir(parents=True, exist_ok=True)
            spec = {
                "_meta": {"version": self.version},
                "nodes": list(self._closure(key, {}).values()),
            }
            (own / ".spack/spec.json").write_text(json.dumps({"spec": spec}))
        return key

    def _edge(self, key, types, virtuals):
        edge = {"name": self.nodes[key]["name"], "hash": key}
        if self.version < 4:
            return edge | {"type": types}
        return edge | {"parameters": {"deptypes": types, "virtuals": virtuals}}

    def _closure(self, key, found):
        found[key] = self.nodes[key]
        for edge in found[key]["dependencies"]:
            if edge["hash"] not in found:
                self._closure(edge["hash"], found)
        return found

    def write_database(self):
        installs = {
            key: {
                "spec": node,
                "path": str(self.prefixes[key]),
                "installed": True,
                "explicit": False,
            }
            for key, node in self.nodes.items()
        }
        (self.folder / ".spack-db").mkdir(exist_ok=True)
        database = {"version": "7", "installs": installs}
        (self.folder / ".spack-db/index.json").write_text(json.dumps({"database": database}))
