"""A root that fills a cache, and others that install from it."""

import shutil

from tests.helpers.toys import Toys


def push(toys, key, *words, **options):
    return toys.run("cache", "push", "builds", *words, "--key", key, **options)


def using(key, cache="builds"):
    return "--cache", cache, "--trust", f"{key}.pub"


def elsewhere(toys, root_name="other"):
    """Another root, with the first one gone."""
    shutil.rmtree(toys.root)
    return Toys(toys.folder, root_name)


def held(toys, name):
    (folder,) = (toys.folder / "builds/packages").glob(f"{name}-*")
    return folder


def files_in(root):
    return [path for path in root.rglob("*") if path.is_file()]
