"""Libraries that a site has installed without hpcstack."""

import subprocess


def site_library(prefix, name, text, below=()):
    """Makes libNAME.so, whose NAME() returns `text`. It needs those in the prefixes `below`."""
    for folder in ("lib", "include", "bin"):
        (prefix / folder).mkdir(parents=True, exist_ok=True)
    (prefix / f"include/{name}.h").write_text(f"const char *{name}(void);\n")
    needed = [str(path) for each in below for path in (each / "lib").glob("*.so")]
    soname = f"-Wl,--no-as-needed,-soname,lib{name}.so"
    subprocess.run(
        [
            "cc",
            "-shared",
            "-fPIC",
            soname,
            "-xc",
            "-",
            "-xnone",
            *needed,
            "-o",
            prefix / f"lib/lib{name}.so",
        ],
        input=f'const char *{name}(void) {{ return "{text}"; }}',
        text=True,
        check=True,
    )
    program = prefix / f"bin/{name}-version"
    program.write_text(f"#!/bin/sh\necho {text}\n")
    program.chmod(0o755)
    return prefix
