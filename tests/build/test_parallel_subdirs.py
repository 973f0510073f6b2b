import hpcstack
from tests.helpers.programs import require
from tests.installer.watching import awaiting, install, output, refusal

CONFIGURE = """\
AC_INIT([app], [1.0])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
AC_PROG_RANLIB
AC_CONFIG_FILES([Makefile one/Makefile two/Makefile app/Makefile])
AC_OUTPUT
"""
MAIN = """\
#include <stdio.h>
#include "../one/late.h"
int one(void), two(void);
int main(void) { printf("%d", one() + two() + LATE); }
"""


def library(name, other, value):
    """Its source appears only when the other folder is being built too."""
    meeting = awaiting(f"[ -e ../{other}/started ]").replace("$", "$$")
    return f"""\
noinst_LIBRARIES = lib{name}.a
nodist_lib{name}_a_SOURCES = {name}.c
{name}.c:
\ttouch started; {meeting}
\techo 'int {name}(void) {{ return {value}; }}' > $@
all-local:
\techo '#define LATE 100' > late.h
"""


def write_recipe(toys, main=MAIN, **keys):
    require("autoreconf"), require("automake")
    files = {
        "configure.ac": CONFIGURE,
        "Makefile.am": "SUBDIRS = one two app\n",
        "one/Makefile.am": library("one", "two", 1),
        "two/Makefile.am": library("two", "one", 20),
        "app/Makefile.am": "bin_PROGRAMS = app\napp_LDADD = ../one/libone.a ../two/libtwo.a\n",
        "app/app.c": main,
    }
    toys.recipe(
        "app", files=files, build={"system": "autotools", "prepare": "autoreconf -i"} | keys
    )


def test_folders_overlap_and_a_file_that_came_too_early_is_compiled_later(toys):
    write_recipe(toys, parallel_subdirs="@1")
    install("app")
    assert output(hpcstack.location("app") / "bin/app") == "121"
    assert "No such file" not in toys.run("log", "app").out


def test_a_real_error_is_still_reported(toys):
    write_recipe(toys, "#include <absent.h>\n", parallel_subdirs=True)
    assert "absent.h: No such file" in refusal("app")


def test_the_key_changes_no_hash(toys):
    def resolved(**keys):
        write_recipe(toys, **keys)
        return hpcstack.resolve("app").roots[0]

    plain, parallel = resolved(), resolved(parallel_subdirs=True)
    assert parallel.build.parallel_subdirs and plain.hash == parallel.hash


def test_archives_that_need_a_bundled_library_are_also_made_ahead(toys):
    require("autoreconf"), require("libtoolize")
    bundled = 'LT_INIT([disable-static])\nLIBS="$PWD/one/libone.la"'
    files = {
        "configure.ac": CONFIGURE.replace("AC_PROG_RANLIB", bundled),
        "Makefile.am": "SUBDIRS = one two app\n",
        "one/Makefile.am": "LIBS =\nlib_LTLIBRARIES = libone.la\nlibone_la_SOURCES = one.c\n",
        "one/one.c": "int one(void) { return 1; }\n",
        "one/late.h": "#define LATE 100\n",
        "two/Makefile.am": "noinst_LTLIBRARIES = libtwo.la\nlibtwo_la_SOURCES = two.c\n",
        "two/two.c": "int two(void) { return 20; }\n",
        "app/Makefile.am": "bin_PROGRAMS = app\napp_LDADD = ../two/libtwo.la\n",
        "app/app.c": MAIN,
    }
    build = {"system": "autotools", "prepare": "autoreconf -i", "parallel_subdirs": True}
    toys.recipe("app", files=files, build=build), install("app")
    prefix = hpcstack.location("app")
    assert output(prefix / "bin/app") == "121"
    ahead, usual = (prefix / ".hpcstack/build.log").read_text().split("build: make\n")
    assert (ahead.count("-o libtwo.la"), usual.count("-o libtwo.la")) == (1, 0)
