"""`spec`, `graph` and `why`."""

import click

from hpcstack.api.arguments import as_specs, require_either
from hpcstack.cli.options import (
    SpecCommand,
    format_option,
    json_option,
    name_argument,
    source_options,
    spec_or_environment,
)
from hpcstack.cli.render.graph import GRAPH_FORMATS, shown_nodes, source_notes, variants_and_flags
from hpcstack.cli.render.output import bold, dim, echo, echo_json, echo_table, note, warning
from hpcstack.context import Context, create_context
from hpcstack.host.profile import Profile
from hpcstack.installer.graph_source import GraphSource, SpecSource
from hpcstack.installer.site_warnings import site_warnings, unfit_externals
from hpcstack.resolver.explain.why import reasons_for
from hpcstack.resolver.request import Request
from hpcstack.settings import Settings
from hpcstack.spec.graph import Graph
from hpcstack.spec.node import ALL_DEPS, Node
from hpcstack.spec.spec import package_name


def _resolve(
    spec: str, env: str | None, settings: Settings, profile: Profile | None
) -> tuple[Graph, Context]:
    require_either(spec, env)
    if not env:
        context = create_context(settings, profile)
        source: GraphSource = SpecSource(Request(as_specs(spec)), context.inputs)
    else:
        from hpcstack.api.environments import environment_source, open_locker

        locker = open_locker(env, settings, profile)
        context, source = locker.context, environment_source(locker)
    graph = source.graph()
    for text in site_warnings(graph, source.requests, context.inputs):
        warning(text)
    new = [n for n in graph if not (n.external or n.is_compiler or context.store.receipt(n))]
    for text in (*context.host.passed_over.get("", ()), *unfit_externals(new, context.inputs)):
        note(text)
    return graph, context


@click.command("spec", cls=SpecCommand)
@spec_or_environment()
@json_option
@source_options
def spec_command(
    spec: str, env: str | None, as_json: bool, settings: Settings, profile: Profile | None
) -> None:
    """Show the packages that a spec resolves to, without installing.

    \b
    Example:
      hpcstack spec ompi@4.1.1
    """
    graph, context = _resolve(spec, env, settings, profile)
    if as_json:
        echo_json({"nodes": [_as_json(graph, node) for node in shown_nodes(graph)]})
        return

    def row(node: Node) -> list[str]:
        compiler = graph.compiler_label(node)
        is_installed = not node.external and context.store.receipt(node)
        notes = "; ".join(["installed"] if is_installed else source_notes(node))
        more = variants_and_flags(node) + ([dim(f"({notes})")] if notes else [])
        toolchain = f"%{compiler} {node.target}".strip() if compiler else ""
        short_hash = dim("" if node.external else node.hash)
        return [bold(node.label), short_hash, toolchain, " ".join(more)]

    echo_table(map(row, shown_nodes(graph)))


def _as_json(graph: Graph, node: Node) -> dict[str, object]:
    compiler, source = graph.compiler(node), node.source
    return {
        "name": node.name,
        "version": node.version,
        "hash": node.hash,
        "variants": node.variants,
        "dependencies": [edge.name for edge in node.edges(ALL_DEPS - {"compiler"})],
        "external": bool(node.external),
        "compiler": compiler.label if compiler else None,
        "target": node.target or None,
        "flags": node.flags,
        "proven": source.proven if source else None,
    }


@click.command(cls=SpecCommand)
@spec_or_environment()
@format_option(*GRAPH_FORMATS, help="A text tree, Graphviz input or Mermaid input.")
@source_options
def graph(
    spec: str, env: str | None, format: str, settings: Settings, profile: Profile | None
) -> None:
    """Draw the dependency graph of a spec.

    \b
    Example:
      hpcstack graph ompi --format dot | dot -Tsvg >ompi.svg
    """
    resolved, _ = _resolve(spec, env, settings, profile)
    echo("\n".join(GRAPH_FORMATS[format](resolved)))


@click.command(cls=SpecCommand)
@name_argument
@spec_or_environment()
@source_options
def why(name: str, spec: str, env: str | None, settings: Settings, profile: Profile | None) -> None:
    """Show why a spec or an environment depends on the package NAME.

    \b
    Example:
      hpcstack why zlib ompi@4.1
      hpcstack why openssl -e dgx
    """
    resolved, context = _resolve(spec, env, settings, profile)
    for path, rules in reasons_for(package_name(name), resolved, context.inputs):
        echo(" -> ".join([*(node.label for node in path[:-1]), bold(path[-1].label)]))
        for rule in rules:
            echo(f"  {rule}")
