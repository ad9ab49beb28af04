"""Whoever can write an entry can run code as the user who loads it, so only that user and root may."""

from __future__ import annotations

import os
import stat
from functools import cache
from pathlib import Path


def objection(file: Path | int) -> str | None:
    """Why a folder or an open file cannot be trusted, if it cannot."""
    status = os.stat(file)
    if status.st_uid not in (0, os.geteuid()):
        return f"it belongs to another user (uid {status.st_uid})"
    if status.st_mode & stat.S_IWOTH:
        return "every user can write to it"
    if status.st_mode & stat.S_IWGRP and (_has_acl(file) or not _is_alone_in(status.st_uid, status.st_gid)):
        return "other users can write to it"
    return None


def _has_acl(file: Path | int) -> bool:
    """With an access list, the group's bits stand for every user and group that it names."""
    try:
        return hasattr(os, "listxattr") and "system.posix_acl_access" in os.listxattr(file)
    except OSError:
        return False


@cache
def _is_alone_in(uid: int, gid: int) -> bool:
    """Many systems give each user a group of the same name, and a umask that lets this group write."""
    import grp
    import pwd

    try:
        user, group = pwd.getpwuid(uid), grp.getgrgid(gid)
    except KeyError:
        return False
    return user.pw_gid == gid and {group.gr_name, *group.gr_mem} == {user.pw_name}
