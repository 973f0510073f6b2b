"""What to offer in place of a request whose source is out of reach."""

from hpcstack.installer.plan import plan_for
from hpcstack.installer.sourcing import SourcesOutOfReach
from hpcstack.installer.world import Site
from hpcstack.resolver.nearby import Neighbourhood
from hpcstack.resolver.pieces import pieces_of
from hpcstack.resolver.pins import settled
from hpcstack.resolver.refusal import CommandFor
from hpcstack.resolver.request import Request
from hpcstack.spec.graph import Graph
from hpcstack.spec.variants import BINARY


def offer_others(
    error: SourcesOutOfReach, request: Request, site: Site, command_for: CommandFor
) -> None:
    """Adds to `error` the nearest requests whose sources are not known to be out of reach."""

    def is_in_reach(graph: Graph) -> bool:
        return all(
            map(site.reach.in_reach, plan_for(graph, site.store, caches=site.caches).artifacts)
        )

    request, names = settled(request, site), {node.name for node in error.nodes}
    pieces = [
        piece
        for piece in pieces_of(request.specs)
        if piece.spec.name in names and (piece.kind == "version" or piece.spec.variant(BINARY))
    ]
    if nearby := Neighbourhood(request, site, accept=is_in_reach).requests(pieces):
        error.hint = f"{error.hint}; or take what is in reach:"
        error.commands = [command_for(specs) for specs in nearby]
