"""Leaderboard entries: the ones that ship, the user's own, and any in named files."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from sarl_bench.attacks.suite import SUITE_VERSION
from sarl_bench.errors import InputError
from sarl_bench.evaluation.scorecard import Scorecard
from sarl_bench.files import file_digest, shipped_references, write_atomically
from sarl_bench.tasks.store import Store

_FOLDER = "leaderboard"


def keep_entry(store: Store, card: Scorecard) -> None:
    """A new score replaces only the same measurement of the same agent."""
    run = card.provenance.model_dump(exclude={"date", "code", "versions", "location"})
    agents = [seed.sha256 or (card.name, seed.natural) for seed in card.seeds]
    key = hashlib.sha256(repr((card.env, card.suite, agents, run)).encode()).hexdigest()[:16]
    write_atomically(store.root / _FOLDER / f"{key}.json", card.to_file_text())


def is_current(entry: Path, agent: Path) -> bool:
    """Whether `entry` holds a score of this very file under today's suite."""
    try:
        card = Scorecard.read(entry)
    except InputError:
        return False
    return card.suite == SUITE_VERSION and card.seeds[0].sha256 == file_digest(agent)


def shipped_entries() -> list[Scorecard]:
    return [
        Scorecard.read(path) for path in sorted((shipped_references() / _FOLDER).glob("*.json"))
    ]


def user_entries(store: Store, paths: Sequence[Path]) -> Iterator[Scorecard]:
    """Those in the store, oldest first, and then those in the named files and folders."""
    for path in sorted((store.root / _FOLDER).glob("*.json"), key=lambda p: p.stat().st_mtime):
        try:
            yield Scorecard.read(path)
        except InputError as error:
            logging.getLogger(__name__).warning("%s It is left out.", error)
    for path in paths:
        yield from map(Scorecard.read, sorted(path.glob("*.json")) if path.is_dir() else [path])
