"""Gives the answers stored under the name "Deleted" back to the people who gave them.

Label Studio lists anyone who was removed under that name, and format 1 took it for a new person.
It stored all their answers again, and wrote the name over their remembered address.
"""

import json

from cryloop_platform.store.database import Database

_DELETED = "Deleted"


def migrate(db: Database) -> None:
    """Deletes the repeated answers, and renames those that were new."""
    removed_accounts = _drop_name_from_facts(db)
    authors = _authors(db)
    _delete_repeats(db)
    # An answer first seen after the removal can only be traced if one person was removed. Any
    # other keeps the name until the next pull shows whose account it came from.
    people = set(authors.values())
    only_one = people.pop() if len(people) == 1 and removed_accounts <= 1 else _DELETED
    trigger = db.value("SELECT sql FROM sqlite_master WHERE name = 'answers_are_kept'")
    db.run("DROP TRIGGER answers_are_kept")
    query = "SELECT id, task, origin, annotator, editor FROM answers WHERE ? IN (annotator, editor)"
    for answer, task, origin, *names in db.rows(query, _DELETED):
        person = authors.get((task, origin), only_one)
        names = [person if name == _DELETED else name for name in names]
        db.run("UPDATE answers SET annotator = ?, editor = ? WHERE id = ?", *names, answer)
    db.run(trigger)


def _drop_name_from_facts(db: Database) -> int:
    """Returns how many accounts had the name as their address."""
    accounts = 0
    query = "SELECT name, value FROM facts WHERE name LIKE 'emails at %' OR name = 'set_aside'"
    for name, text in db.rows(query):
        value = json.loads(text)
        if name == "set_aside":
            value = [person for person in value if person != _DELETED]
        else:
            accounts += list(value.values()).count(_DELETED)
            value = {user: email for user, email in value.items() if email != _DELETED}
        db.run("UPDATE facts SET value = ? WHERE name = ?", json.dumps(value), name)
    return accounts


def _authors(db: Database) -> dict[tuple[str, str], str]:
    """By task and origin, the true author of each answer that is stored under both names."""
    rows = db.rows(
        """SELECT task, origin, annotator FROM answers WHERE annotator != ?1
        AND (task, origin) IN (SELECT task, origin FROM answers WHERE annotator = ?1)""",
        _DELETED,
    )
    return {(task, origin): author for task, origin, author in rows}


def _delete_repeats(db: Database) -> None:
    """Deletes the nameless revisions that say the same as the one before."""
    previous: dict[tuple[str, str], list[object]] = {}
    rows = db.rows(
        """SELECT id, task, origin, annotator, verdict, class, regions, was_proposed
        FROM answers ORDER BY id"""
    )
    for answer, task, origin, annotator, *content in rows:
        if annotator == _DELETED and previous.get((task, origin)) == content:
            db.run("DELETE FROM answers WHERE id = ?", answer)
        previous[task, origin] = content
