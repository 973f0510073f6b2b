import re
import subprocess

import pytest

from tests.helpers.environments import manifest
from tests.helpers.module_systems import LMOD_LUA
from tests.helpers.programs import require
from tests.helpers.toys import calling

FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.16)
        project(core C)
        file(GLOB sources *.c)
        add_library(core SHARED ${sources})
        install(TARGETS core)
        install(FILES core.h TYPE INCLUDE)
    """,
    "core.h": "const char *core(void);\n",
    "core.c": 'const char *core(void) { return "released"; }\n',
    "other.c": "int other;\n",
}


@pytest.fixture
def checkout(toys):
    """The environment stack.toml, whose app loads core, which is in development."""
    require("cmake")
    toys.recipe("core", files=FILES, build={"system": "cmake"})
    toys.program("app", "core")
    (folder := toys.folder / "checkout").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text.replace("released", "first"))
    toys.run("env", "lock", manifest(toys, specs=["app"]))
    toys.recipe("core", ["1.0", "2.0"], files=FILES, build={"system": "cmake"})
    toys.run("env", "develop", "stack.toml", "core", "checkout")
    toys.run("env", "install", "stack.toml")
    return folder


def output(toys):
    return toys.run("run", "-e", "stack.toml", "--", "app").line


def compiled(toys):
    log = (toys.prefix("core") / ".hpcstack/build.log").read_text()
    return re.findall(r"Building C object \S*/(\w+\.c)\.o", log)


def test_an_edit_recompiles_only_its_file_into_the_same_prefix(toys, checkout):
    prefix, app, lock = (
        toys.prefix("core@1.0"),
        toys.prefix("app") / "bin/app",
        toys.folder / "stack.lock",
    )
    assert (output(toys), sorted(compiled(toys))) == ("first", ["core.c", "other.c"])
    before = app.stat().st_mtime_ns, lock.read_text()
    assert "to build" not in toys.run("env", "install", "stack.toml").err
    (checkout / "core.c").write_text(FILES["core.c"].replace("released", "second"))
    toys.run("env", "install", "stack.toml", "--frozen")
    assert (output(toys), compiled(toys), toys.prefix("core")) == ("second", ["core.c"], prefix)
    assert (app.stat().st_mtime_ns, lock.read_text()) == before
    assert sorted(path.name for path in checkout.iterdir()) == sorted(FILES)
    assert str(checkout).encode() + b"/core.c" in (prefix / "lib/libcore.so").read_bytes() or (
        str(checkout) in subprocess.getoutput(f"readelf --debug-dump=line {prefix}/lib/libcore.so")
    )
    toys.run("verify")


def test_a_changed_header_rebuilds_the_dependents(toys, checkout):
    (checkout / "core.h").write_text('#define core() "from the header"\n')
    toys.run("env", "install", "stack.toml")
    assert output(toys) == "from the header"
    toys.run("verify")


def test_a_failed_build_keeps_the_last_one_and_the_compiled_files(toys, checkout):
    (checkout / "core.c").write_text("not C")
    assert "core.c" in toys.fails("env", "install", "stack.toml")
    assert output(toys) == "first"
    toys.run("gc", "-y")
    toys.run("test", "core")
    (checkout / "core.c").write_text(FILES["core.c"].replace("released", "mended"))
    toys.run("env", "install", "stack.toml")
    assert (output(toys), compiled(toys)) == ("mended", ["core.c"])


def test_builds_in_development_stay_private(toys, checkout):
    require("ssh-keygen")
    folder = toys.run("module", "dir", "--format", "lua").line
    assert not re.search(
        "core|app", LMOD_LUA.run(folder, "module -t avail").stdout.replace(folder, "")
    )
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", toys.folder / "key"], check=True
    )
    assert (
        toys.run("cache", "push", "cache", "-e", "stack.toml", "--key", "key").out.count(
            "in development"
        )
        == 2
    )
    assert not list(toys.folder.glob("cache/packages/*"))
    assert "--off" in toys.fails("export", "dockerfile", "stack.toml")
    assert toys.nodes("app")["core"]["version"] == "2.0"


def test_off_returns_to_the_locked_source_and_gc_frees_the_stage(toys, checkout):
    toys.run("env", "develop", "stack.toml", "core", "--off")
    assert "overrides" not in (toys.folder / "stack.toml").read_text()
    toys.run("env", "install", "stack.toml")
    toys.run("gc", "-y")
    assert (output(toys), toys.installed()) == ("released", ["app@1.0", "core@1.0"])
    assert not list(toys.root.glob("stage/develop/*"))
    assert "not in development" in toys.fails("env", "develop", "stack.toml", "core", "--off")


def test_added_and_removed_files_count_and_clean_starts_again(toys, checkout):
    (checkout / "added.c").write_text("int added;\n")
    toys.run("env", "install", "stack.toml")
    assert compiled(toys) == ["added.c"]
    (checkout / "other.c").unlink()
    for options in ([], ["--clean"]):
        toys.run("env", "install", "stack.toml", *options)
        assert sorted(compiled(toys)) == ["added.c", "core.c"]
        (toys.prefix("core") / ".hpcstack/build.log").write_text("")


@pytest.fixture
def made(toys, checkout):
    """A second checkout, of app. Its makefile knows nothing of core's header."""
    makefile = "app: main.o\n\t$(CC) main.o -lcore -o app\n"
    makefile += "install:\n\tinstall -D app $(PREFIX)/bin/app\n"
    files = {"Makefile": makefile, "main.c": calling("core")}
    toys.recipe("app", files=files, build={"system": "make"}, depends=["core"])
    (folder := toys.folder / "made").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    toys.run("env", "develop", "stack.toml", "app", folder)
    toys.run("env", "install", "stack.toml")
    return folder


def test_a_dependent_in_development_sees_a_changed_header(toys, checkout, made):
    (checkout / "core.h").write_text('#define core() "from the header"\n')
    toys.run("env", "install", "stack.toml")
    assert output(toys) == "from the header"


def test_a_stale_object_file_in_the_checkout_is_not_installed(toys, made):
    source = '#include <stdio.h>\nint main(void) { puts("stale"); }\n'
    (made / "main.c").write_text(source)
    subprocess.run(["make", "main.o"], cwd=made, check=True)
    (made / "main.c").write_text(source.replace("stale", "fresh"))
    toys.run("env", "install", "stack.toml")
    assert output(toys) == "fresh"
