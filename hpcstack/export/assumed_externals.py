"""Lets an export lock an environment whose externals exist only in the image or on the runner."""

import os

from hpcstack.host.compilers import FAMILIES, family_name
from hpcstack.host.declared_externals import unprobed_node
from hpcstack.host.inventory import Host
from hpcstack.recipes.model import Recipe
from hpcstack.settings import DeclaredExternal
from hpcstack.spec.node import Node


class AssumedExternalsHost(Host):
    """A host that trusts a declared external whose prefix is missing. An install checks it."""

    def _node(self, declared: DeclaredExternal, recipe: Recipe) -> Node:
        is_absent = declared.prefix and not os.path.lexists(declared.prefix)
        if not is_absent or declared.modules or family_name(recipe.name) in FAMILIES:
            return super()._node(declared, recipe)
        return unprobed_node(declared, recipe)
