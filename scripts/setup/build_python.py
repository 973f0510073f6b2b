"""Builds a Python from pinned sources, with a compiler, make and perl. It runs on Python 3.6."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from downloads import Unreachable, download, download_from_debian

# The same sources as in the recipes. A test compares them.
SOURCES = json.loads(Path(__file__).with_name("sources.json").read_text())

_STATIC = './configure --prefix="$LIBRARIES" --libdir="$LIBRARIES/lib" --disable-shared'
# For each library that hpcstack needs in its Python: a test for the host's copy, and its build.
_LIBRARIES = {
    "zlib": (
        "#include <zlib.h>",
        "-lz",
        './configure --prefix="$LIBRARIES" --static; make install',
    ),
    "bzip2": (
        "#include <bzlib.h>",
        "-lbz2",
        'make libbz2.a CC="$CC" CFLAGS="$CFLAGS"; cp bzlib.h "$LIBRARIES/include"; '
        'cp libbz2.a "$LIBRARIES/lib"',
    ),
    "xz": ("#include <lzma.h>", "-llzma", f"{_STATIC}; make -C src/liblzma install"),
    "libffi": (
        "#include <ffi.h>",
        "-lffi",
        f"{_STATIC} --disable-docs --disable-multi-os-directory --disable-exec-static-tramp; "
        "make install",
    ),
    "openssl": (
        "#include <openssl/ssl.h>\nchar is_new[OPENSSL_VERSION_NUMBER >= 0x10101000 ? 1 : -1];",
        "-lssl",
        # The system's folder has the certificate authorities.
        "authorities=/etc/pki/tls; [ -d $authorities ] || authorities=/etc/ssl; "
        './config --prefix="$LIBRARIES" --libdir=lib --openssldir=$authorities no-shared '
        "no-dso no-tests no-apps no-docs no-autoload-config; "
        "make build_libs; MAKEFLAGS= make install_dev",
    ),
}
_PYTHON = (
    # configure puts these before the static libraries that need them.
    'export LIBS="-Wl,--no-as-needed -pthread -ldl"; '
    '[ ! -d "$LIBRARIES/include/openssl" ] || set -- --with-openssl="$LIBRARIES"; '
    # A host may have the curses library without its headers, which fails the build.
    "py_cv_module__curses=n/a py_cv_module__curses_panel=n/a "
    './configure --prefix="$PREFIX" --disable-test-modules OPT=-O1 "$@"; '
    "make; MAKEFLAGS= make install; "
    '"$PREFIX/bin/python3" -c "import bz2, ctypes, lzma, ssl, zlib"'
)
_MOST_JOBS = 8


def build_python(prefix, work):
    """Builds in the folder `work`, and installs into `prefix`."""
    libraries = work / "libraries"
    for name in ("include", "lib"):
        (libraries / name).mkdir(parents=True)
    environ = dict(
        os.environ,
        CC=os.environ.get("CC") or "cc",
        CFLAGS="-O1 -fPIC",
        CPPFLAGS=f"-I{libraries}/include",
        LDFLAGS=f"-L{libraries}/lib",
        PKG_CONFIG_PATH=f"{libraries}/lib/pkgconfig",
        MAKEFLAGS=f"-j{min(_MOST_JOBS, len(os.sched_getaffinity(0)))}",
        LIBRARIES=str(libraries),
        PREFIX=str(prefix),
    )
    scripts = {
        name: script
        for name, (code, option, script) in _LIBRARIES.items()
        if not _links(environ["CC"], code, option)
    }
    scripts["python"] = _PYTHON
    archives = {name: _fetch(name, work) for name in scripts}
    for name, script in scripts.items():
        print(f"Building {name} {SOURCES[name]['version']}", flush=True)
        # The host's tar may lack the xz program.
        with tarfile.open(str(archives[name])) as archive:
            archive.extractall(str(work / name))
        [folder] = (work / name).iterdir()
        log = prefix.with_name(f"{prefix.name}.log")
        with log.open("w") as file:
            output = {"stdout": file, "stderr": file}
            if subprocess.call(["sh", "-ec", script], cwd=str(folder), env=environ, **output):
                ending = log.read_text(errors="replace").splitlines()[-12:]
                sys.exit("\n".join([*ending, f"The build of {name} failed. Its log is {log}"]))
        log.unlink()


def _links(compiler, code, option):
    command = ["sh", "-c", f"{compiler} -xc - -o {os.devnull} {option}"]
    program = f"{code}\nint main(void) {{ return 0; }}\n".encode()
    return subprocess.run(command, input=program, stderr=subprocess.DEVNULL).returncode == 0


def _fetch(name, work):
    source = SOURCES[name]
    debian = source["debian"]
    try:
        return download(source["url"], source["sha256"], work)
    except Unreachable as first:
        try:
            return download_from_debian(debian["package"], debian["suite"], debian["sha256"], work)
        except Unreachable as second:
            raise Unreachable(f"the source of {name} is unreachable ({first}; {second})") from None
