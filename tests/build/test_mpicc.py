"""A dependency's mpicc compiles through the compiler wrappers."""

from tests.helpers.toys import calling

_MPICC = '#!/bin/sh\nexec "${MPICH_CC:-/usr/bin/cc}" "$@"\n'


def test_mpicc_finds_the_declared_dependencies_in_a_build_and_in_a_check(toys):
    own = [{"run": 'test -z "$MPICH_CC"'}]
    run = 'install -D mpicc "$PREFIX/bin/mpicc"'
    toys.recipe("toy-mpi", files={"mpicc": _MPICC}, run=run, provides=["net"], checks=own)
    toys.library("foo")
    toys.recipe(
        "app",
        files={"main.c": calling("foo")},
        beside={"main.c": calling("foo")},
        run='mkdir "$PREFIX/bin"; mpicc main.c -lfoo -o "$PREFIX/bin/app"',
        depends=["net", "foo"],
        checks=[{"run": "mpicc main.c -lfoo && ./a.out", "expect": "^1.0$"}],
    )
    toys.run("install", "app")
    assert toys.run("run", "app", "--", "app").line == "1.0"
