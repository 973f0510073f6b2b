from tests.resolver.large import write_recipes


def test_a_large_graph_resolves_and_reads_only_its_own_recipes(bench):
    write_recipes(bench.toys.repo, recipes=600, nodes=60)
    (bench.toys.repo / "p300/package.toml").write_text("not TOML")
    assert set(bench.nodes("p0")) == {f"p{number}" for number in range(60)}
