"""Turns the results of `verify` into the commands that fix them."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from hpcstack.environments.locator import Locator, named_files
from hpcstack.environments.state.generations import GenerationFolder, environments_by_hash
from hpcstack.maintenance.defects import replace_commands
from hpcstack.maintenance.verify import Remedy, VerifyResult
from hpcstack.spec.node import Node
from hpcstack.store.store import Store, parse_slug
from hpcstack.support.errors import HpcstackError


def verify_error(
    message: str, results: Sequence[VerifyResult], store: Store, scope: Sequence[str] | None
) -> HpcstackError:
    """`scope` is the arguments for `repair`, or None if `repair` has been tried."""

    def having(*remedies: Remedy) -> list[VerifyResult]:
        return [each for each in results if not each.remedies.isdisjoint(remedies)]

    def nodes(found: list[VerifyResult]) -> list[Node]:
        return list(filter(None, (each.node or parse_slug(each.prefix.name) for each in found)))

    damaged, moved = having("rebuild", "restore"), having("link old root")
    reinstall = nodes(having("reinstall") + (having("rebuild") if scope is None else []))
    is_repairable = damaged and scope is not None
    steps = {
        "link the root's old path to the new one": list(_link_commands(moved, store)),
        "repair the damaged files": [_command("repair", *scope or (), "-y")] * bool(is_repairable),
        "reinstall or forget an environment whose files you cannot restore": list(
            _environment_commands(having("remove environment"), store)
        ),
        "run the failed checks again": [_command("test", _spec(n)) for n in nodes(having("test"))],
        "restore what is lost, or install the packages anew": list(_reinstall(reinstall, store)),
        "replace defective builds": replace_commands(nodes(having("replace")), store),
        "see the fixes that only the upstream's admin can make": [
            f"HPCSTACK_ROOT={shlex.quote(str(each.prefix.parents[1]))} hpcstack verify"
            for each in having("upstream")
        ],
    }
    hint = " and ".join(text for text, commands in steps.items() if commands)
    commands = dict.fromkeys(command for each in steps.values() for command in each)
    return HpcstackError(
        message, hint=hint and f"to {hint}, run:", commands=commands, code="verify-failed"
    )


def _command(*words: str) -> str:
    return shlex.join(["hpcstack", *words])


def _spec(node: Node) -> str:
    return f"{node.name}/{node.hash}"


def _link_commands(moved: list[VerifyResult], store: Store) -> Iterator[str]:
    for receipt in filter(None, (store.read(each.prefix.name) for each in moved)):
        yield shlex.join(["ln", "-sT", str(store.root), str(Path(receipt.prefix).parents[1])])


def _environment_commands(results: list[VerifyResult], store: Store) -> Iterator[str]:
    for entry in (GenerationFolder(each.prefix) for each in results):
        if state := entry.last_known_state():
            locator = Locator(store.root, Path(state.path), state.entry_name)
            yield _command("env", "remove", str(locator), "-y")
        elif entry.folder.name.partition("@")[0] in named_files(store.root):
            yield _command("env", "install", entry.folder.name.replace("@", ":"))
        else:
            yield _command("env", "remove", entry.folder.name.replace("@", ":"), "-y")


def _reinstall(nodes: list[Node], store: Store) -> Iterator[str]:
    """Yields commands that build these packages and their dependents with today's choices."""
    if not nodes:
        return
    doomed, users = store.with_dependents(nodes), environments_by_hash(store.root, strict=False)
    records = (store.receipt(node) or store.backups.read(node.slug) for node in doomed)
    explicit = [str(each.node) for each in records if each and each.explicit]
    names = dict.fromkeys(name for node in doomed for name in users.get(node.hash, ()))
    yield from (_command("env", "remove", name, "-y") for name in names)
    yield _command("uninstall", "--dependents", "-y", *(f"/{node.hash}" for node in nodes))
    yield from (_command("install", spec) for spec in explicit)
    for name in names:
        yield _command("env", "lock", name, "--update")
        yield _command("env", "install", name)
