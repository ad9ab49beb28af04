"""`lazyt cache ...`: each command calls the function of its name in `lazyt.cache`, and prints the result."""

from __future__ import annotations

import dataclasses
import json
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, get_args

from lazyt import cache
from lazyt._cli.terminal import Parser, say, table
from lazyt._inspect.units import counted
from lazyt.backends.cache import differences
from lazyt.backends.cache.inventory import Status
from lazyt.backends.cache.settings import parse_age, parse_size, size_text
from lazyt.cache import Entry, _Order, _Stage

SUMMARY_WIDTH = 48
_UNUSABLE = {
    "foreign": "for another CPU",
    "stale": "from another version of lazyt or LLVM",
}


def declare(parser: Parser) -> None:
    command = parser.add_commands()
    as_json: dict[str, Any] = {"action": "store_true", "dest": "as_json", "help": "print JSON"}
    target: dict[str, Any] = {
        "default": "",
        "metavar": "TEXT",
        "help": "only targets with this text, as sm_90",
    }
    stage: dict[str, Any] = {"choices": get_args(_Stage), "default": "kernels", "help": "default: kernels"}
    key: dict[str, Any] = {"metavar": "KEY", "help": "a key, or any unique prefix of one"}

    command("info", info).add_argument("--json", **as_json)

    listing = command("list", list_)
    listing.add_argument("--sort", choices=get_args(_Order), default="last_used", help="default: last_used")
    listing.add_argument("--reverse", action="store_true", help="in the opposite order")
    listing.add_argument("--target", **target)
    listing.add_argument(
        "--contains", default="", metavar="TEXT", help="only schemas with this text, as tanh"
    )
    listing.add_argument("--status", choices=get_args(Status), help="only kernels with this status")
    listing.add_argument("--json", **as_json)

    showing = command("show", show)
    showing.add_argument("key", **key)
    showing.add_argument("--stage", **stage)

    comparing = command("diff", diff)
    comparing.add_argument("first", **key)
    comparing.add_argument("second", **key)
    comparing.add_argument("--stage", **stage)

    command("verify", verify)

    pruning = command("prune", prune)
    pruning.add_argument("--max-size", metavar="SIZE", help="such as 100MB (default: the cache's limit)")
    pruning.add_argument("--older-than", metavar="AGE", help="also what was last used before, such as 30d")
    pruning.add_argument("--stale", action="store_true", help="also what other versions compiled")
    pruning.add_argument("--dry-run", action="store_true", help="only list what would go")

    command("clear", clear)

    exporting = command("export", export)
    exporting.add_argument("path", metavar="FILE", help="the archive to write, a ZIP file")
    exporting.add_argument("--target", **target)

    command("import", import_).add_argument("path", metavar="FILE", help="an archive that export wrote")


def info(as_json: bool) -> int:
    """Show the folder, its size and limit, and its kernels by target."""
    if as_json:
        _say_json(dataclasses.asdict(cache.info()))
    else:
        table(overview())
    return 0


def overview() -> list[tuple[str, str]]:
    facts = cache.info()
    rows = [
        ("folder", str(facts.folder)),
        ("size", size_text(facts.bytes)),
        ("limit", size_text(facts.limit)),
        ("kernels", str(facts.kernels)),
        ("by target", _counts(facts.by_target)),
        ("by status", _counts(facts.by_status)),
        ("problem", facts.problem or ""),
    ]
    return [row for row in rows if row[1]]


def list_(as_json: bool, reverse: bool, **choice: Any) -> int:
    """List the kernels, with the latest, largest or slowest first."""
    kernels = cache.list(**choice)[:: -1 if reverse else 1]
    if as_json:
        _say_json([dataclasses.asdict(kernel) for kernel in kernels])
    else:
        _say_entries(kernels)
    return 0


def show(key: str, stage: _Stage) -> int:
    """Print a kernel's schema, LLVM IR, assembly or PTX."""
    say(cache.show(key, stage))
    return 0


def diff(first: str, second: str, stage: _Stage) -> int:
    """Say how two kernels differ."""
    say(cache.diff(first, second, stage) or "no difference")
    return 0


def verify() -> int:
    """Check every entry, and exit with 1 if any is damaged or untrusted."""
    if not (bad := cache.verify()):
        say("every entry is sound")
        return 0
    _say_entries(bad)
    say(f"{_counts(Counter(entry.status for entry in bad))}: never loaded; `lazyt cache prune` removes them")
    return 1


def prune(max_size: str | None, older_than: str | None, stale: bool, dry_run: bool) -> int:
    """Remove entries by size, age or version.

    Damaged and untrusted entries always go. Last of all, the least recently used go until the rest fit.
    """
    for option, value, parse in ("--max-size", max_size, parse_size), ("--older-than", older_than, parse_age):
        if value is not None:
            parse(option, value)  # so that an error names the option
    removed = cache.prune(max_size=max_size, older_than=older_than, stale=stale, dry_run=dry_run)
    if dry_run:
        _say_entries(removed)
    say(f"{'would remove' if dry_run else 'removed'} {_amount(removed)}")
    return 0


def clear() -> int:
    """Remove every entry, and no other file."""
    say(f"removed {_amount(cache.clear())}")
    return 0


def export(path: str, target: str) -> int:
    """Write the cache to an archive, for another machine."""
    say(f"exported {_amount(cache.export(path, target=target))} to {path}")
    return 0


def import_(path: str) -> int:
    """Add the entries of an archive that you trust.

    They are executable code. Names, sizes and checksums are checked, which finds damage but not malice.
    """
    added = cache.import_(path)
    say(f"imported {_amount(added)}")
    for status, origin in _UNUSABLE.items():
        if count := sum(entry.status == status and entry.is_kernel for entry in added):
            say(f"{counted(count, 'kernel')} {origin} will not be loaded here")
    return 0


def _say_json(value: object) -> None:
    say(json.dumps(value, indent=2, default=lambda other: getattr(other, "isoformat", other.__str__)()))


def _say_entries(entries: Sequence[Entry]) -> None:
    rows = [
        (
            entry.key[:12],
            entry.target,
            entry.status,
            size_text(entry.bytes),
            f"{entry.compile_ms:.0f} ms",
            _ago(entry.last_used),
            textwrap.shorten(differences.summary(entry.schema), SUMMARY_WIDTH, placeholder=" ..."),
        )
        for entry in entries
    ]
    if rows:
        headers = "KEY", "TARGET", "STATUS", "SIZE", "COMPILE", "LAST USED", "KERNEL"
        table(rows, headers, right=headers[3:6])


def _ago(then: datetime) -> str:
    seconds = max(0, (datetime.now(UTC) - then).total_seconds())
    for unit, length in ("d", 86400), ("h", 3600), ("m", 60):
        if seconds >= length:
            return f"{seconds // length:.0f}{unit} ago"
    return f"{seconds:.0f}s ago"


def _counts(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def _amount(entries: Sequence[Entry]) -> str:
    kernels = sum(entry.is_kernel for entry in entries)
    return f"{counted(kernels, 'kernel')} ({size_text(sum(entry.bytes for entry in entries))})"
