"""Tests whether a resolved node satisfies a spec."""

from hpcstack.spec.accelerators import ARCH_VARIANTS
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import Node
from hpcstack.spec.spec import Spec
from hpcstack.spec.targets import target_fits
from hpcstack.spec.variants import VariantRequest
from hpcstack.spec.version import Version


def matches_node(node: Node, spec: Spec) -> bool:
    """Compares only name, version and hash. The version of a virtual is not compared."""
    if not node.hash.startswith(spec.hash):
        return False
    if spec.name in node.facts.provides:
        return True
    if spec.git:
        tree = node.source.artifacts[0] if node.source else None
        if tree is None or not (tree.ref == spec.git.ref or tree.commit.startswith(spec.git.ref)):
            return False
    return spec.name in ("", node.name) and Version(node.version) in spec.versions


def compiler_of_external(node: Node) -> Node | None:
    """Returns a node with only the name and the version of the compiler that built an external."""
    name, _, version = (node.external.compiler if node.external else "").partition("@")
    return Node(name, version) if version else None


def satisfies(graph: Graph, node: Node, spec: Spec, *, request: bool = False) -> bool:
    """Whether the node satisfies a recipe's condition, or with `request` a user's spec.

    In a user's spec, a GPU architecture also applies to the dependencies, a CPU family as `target`
    is exact, and a switch that the package does not have counts as off.
    """

    def has(wanted: VariantRequest) -> bool:
        if request and wanted.name in ARCH_VARIANTS and wanted.name not in node.variants:
            declaring = [each for each in graph.below(node) if wanted.name in each.variants]
            return all(wanted.satisfied_by(each.variants[wanted.name]) for each in declaring)
        if wanted.name not in node.variants:
            return request and wanted.is_off and spec.name == node.name
        return wanted.satisfied_by(node.variants[wanted.name])

    if not matches_node(node, spec) or not all(map(has, spec.variants)):
        return False
    if spec.target and not target_fits(spec.target, node.target, "" if request else node.platform):
        return False
    if any(node.flags.get(name) != value for name, value in spec.flags):
        return False
    if spec.compiler:
        compiler = graph.compiler(node) or compiler_of_external(node)
        if compiler is None or not matches_node(compiler, spec.compiler):
            return False
    below = graph.below(node) if spec.dependencies else []
    return all(
        any(satisfies(graph, each, part, request=request) for each in below)
        for part in spec.dependencies
    )
