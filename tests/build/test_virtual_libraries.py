"""A dependent links whichever package provides a virtual, without knowing its libraries."""

import pytest

from tests.helpers.site import site_library

MAIN = "#include <stdio.h>\nconst char *fast(void);\nint main(void) { puts(fast()); }\n"


@pytest.fixture
def app(toys):
    (toys.repo / "maths").mkdir()
    (toys.repo / "maths/virtual.toml").write_text('external_libraries = ["absent", "fast"]\n')
    (toys.repo / "maths/launch.sh").write_text('echo "launched $("$@")"\n')
    run = """
        mkdir "$PREFIX/bin"
        $CC main.c $FLAGS -o "$PREFIX/bin/app"
        $CC main.c $MATHS_LIBS && $CC main.c "$PATHS"
    """
    env = {"FLAGS": "{maths.libs}", "PATHS": "{maths.libs:cmake}"}
    build = {"system": "script", "run": run, "env": env}
    checks = [{"run": "sh maths/launch.sh app", "expect": "^launched ."}]
    toys.recipe("app", files={"main.c": MAIN}, depends=["maths"], build=build, checks=checks)
    return toys


def test_a_recipe_names_its_libraries(app):
    app.library("fast", provides=[{"name": "maths", "libraries": "fast"}])
    app.run("install", "app")
    assert app.run("run", "app", "--", "app").line == "1.0"


@pytest.mark.parametrize("library", ["fast", "unheard"])
def test_the_libraries_of_an_external_are_found_by_their_files(app, library):
    prefix = site_library(app.folder / "vendor", library, "the vendor's")
    app.configure(
        externals={"acme": {"spec": "acme@1", "prefix": str(prefix), "provides": "maths"}}
    )
    if library == "fast":
        app.run("install", "app")
        assert app.run("run", "app", "--", "app").line == "the vendor's"
    else:
        assert "with which libraries acme@1 provides maths" in app.fails("install", "app")
