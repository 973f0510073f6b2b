import json
import subprocess
from pathlib import Path

from tests.helpers.environments import manifest
from tests.helpers.programs import require
from tests.helpers.toys import calling


def install(toys, *specs, **keys):
    toys.run("env", "install", manifest(toys, specs=list(specs), **keys))


def output(toys):
    return toys.run("run", "-e", "stack.toml", "--", "app").line


def history(toys):
    rows = (line.split() for line in toys.run("env", "history", "stack.toml").out.splitlines())
    return [" ".join([row[0], *row[3:]]) for row in rows]


def test_a_rollback_switches_at_once_and_needs_no_source(toys):
    toys.library("base", ["1.0", "2.0"])
    toys.program("app", "base")
    install(toys, "app ^base@1")
    view = Path(toys.run("env", "view", "stack.toml").line)
    install(toys, "app ^base@2")
    assert history(toys) == ["1 app@1.0", "2 current now base@2.0, rebuilt app"]
    assert subprocess.check_output(view / "bin/app", text=True) == "2.0\n"
    prefixes = {path: path.stat().st_mtime_ns for path in toys.root.glob("opt/*")}
    toys.repo.rename(toys.folder / "no-recipes")
    toys.repo.mkdir()
    toys.run("env", "rollback", "stack.toml")
    assert output(toys) == subprocess.check_output(view / "bin/app", text=True).strip() == "1.0"
    assert {path: path.stat().st_mtime_ns for path in toys.root.glob("opt/*")} == prefixes
    toys.run("verify")
    assert "no generation before" in toys.fails("env", "rollback", "stack.toml")
    toys.run("env", "rollback", "stack.toml", "2")
    assert output(toys) == "2.0"
    toys.run("uninstall", "--dependents", "base@1", "-y")
    assert "needs packages that are gone" in toys.fails("env", "rollback", "stack.toml", "1")
    toys.run("gc", "-y")
    assert history(toys) == ["2 current app@1.0"]


def test_a_generation_that_returns_goes_to_the_end_of_the_history(toys):
    toys.recipe("base", ["1.0", "2.0"])
    for version in (1, 2, 1):
        install(toys, f"base@{version}")
    assert history(toys) == ["2 base@2.0", "3 current now base@1.0"]


def test_generations_without_numbers_get_them_by_their_age(toys):
    toys.recipe("base", ["1.0", "2.0", "3.0"])
    for version in (1, 2):
        install(toys, f"base@{version}")
        [path] = toys.root.glob("states/*/*/current/state.json")
        state = json.loads(path.read_text())
        del state["number"], state["installed_at"]
        path.write_text(json.dumps(state))
    install(toys, "base@3")
    assert history(toys) == ["1 base@1.0", "2 now base@2.0", "3 current now base@3.0"]


def test_cmake_finds_a_package_with_only_the_view_as_its_prefix(toys):
    require("cmake")
    start = "cmake_minimum_required(VERSION 3.16)\nproject(toy C)\n"
    files = {
        "CMakeLists.txt": start
        + """
            add_library(core SHARED core.c)
            target_include_directories(core INTERFACE $<INSTALL_INTERFACE:include>)
            install(TARGETS core EXPORT core)
            install(FILES core.h TYPE INCLUDE)
            install(EXPORT core FILE coreConfig.cmake DESTINATION lib/cmake/core)
        """,
        "core.h": "const char *core(void);\n",
        "core.c": 'const char *core(void) { return "found"; }\n',
    }
    toys.recipe("core", files=files, build={"system": "cmake"})
    toys.library("base")
    install(toys, "core", "base", view=True)
    [view] = toys.root.glob("states/*/*/current/view")
    assert toys.run("env", "view", "stack.toml").line == str(view)
    (project := toys.folder / "project").mkdir()
    (project / "main.c").write_text(
        calling("core").replace("#include <core.h>", "#include <core.h>\n#include <base.h>")
    )
    lines = "find_package(core REQUIRED)\nadd_executable(main main.c)\n"
    lines += "target_link_libraries(main core)\n"
    (project / "CMakeLists.txt").write_text(start + lines)
    subprocess.run(["cmake", ".", f"-DCMAKE_PREFIX_PATH={view}"], cwd=project, check=True)
    subprocess.run(["make"], cwd=project, check=True)
    assert subprocess.check_output(project / "main", text=True) == "found\n"


def test_a_file_that_the_view_hides_is_reported(toys):
    for name in ("first", "second"):
        toys.recipe(name, run=f'mkdir "$PREFIX/include"; echo {name} >"$PREFIX/include/same.h"')
    install(toys, "first", "second")
    result = toys.run("env", "view", "stack.toml")
    assert "hides" in result.err and Path(result.line, "include/same.h").read_text() == "first\n"
