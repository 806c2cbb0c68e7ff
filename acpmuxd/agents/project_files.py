"""What the agents' launches share: finding a project's settings, and writing the hub's."""

import os
from collections.abc import Iterable
from pathlib import Path

from acpmuxd.agents.repositories import folders_up_to_top, repository_of
from acpmuxd.agents.translator import Setup
from acpmuxd.agents.trust import shares_trust
from acpmuxd.common.errors import Refusal


def home(env: dict[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def with_parents(cwd: str) -> list[Path]:
    folder = Path(os.path.realpath(cwd))
    return [folder, *folder.parents]


def within_repository(cwd: str) -> list[Path]:
    """Returns the folder and its parents within its repository, or only the folder if in none."""
    folder = Path(os.path.realpath(cwd))
    return folders_up_to_top(folder) if repository_of(folder) else [folder]


def find(cwd: str, names: Iterable[str], folders: Iterable[Path]) -> list[str]:
    """Returns each of `names` that exists in one of `folders`, as a path relative to `cwd`."""
    places = (folder / name for folder in folders for name in names)
    start = os.path.realpath(cwd)
    return [os.path.relpath(place, start) for place in places if os.path.lexists(place)]


def is_in_trusted_folder(setup: Setup) -> bool:
    """True if the chat is in the folder that the person trusted, or below it.

    A repository that is nested in the trusted folder, such as a clone, does not count.
    """
    trusted, folder = setup.trusted_folder, Path(os.path.realpath(setup.cwd))
    return trusted is not None and Path(os.path.realpath(trusted)) in folders_up_to_top(folder)


def are_trusted(setup: Setup, found: list[str]) -> bool:
    """True if the settings that `find` gave are the trusted folder's own, or copies of those."""
    if is_in_trusted_folder(setup):
        return True
    folder = Path(os.path.realpath(setup.cwd))
    # The chat may be in a subfolder of the copy.
    return bool(found) and any(
        shares_trust(
            setup.trusted_folder,
            str(copy),
            tuple(os.path.relpath(folder / name, copy) for name in found),
        )
        for copy in within_repository(setup.cwd)
    )


def write(path: Path, text: str) -> None:
    """Writes a file that makes an agent ask. Raises a Refusal if that fails."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_text(text)
    except OSError as error:
        raise Refusal(
            "storage.full",
            f"{path}, which makes the agent ask, cannot be written: {error.strerror}",
            "Make room in that folder, or let the hub write there.",
        ) from None


def bad_variable(name: str, setup: Setup) -> Refusal:
    return Refusal(
        "config.invalid",
        f"the variable {name} is not a JSON object of that agent's settings",
        f"Fix or unset it, then run: acpmuxctl session start {setup.chat_name} --new-env",
    )
