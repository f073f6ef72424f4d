"""The parts of a record, and the rule that a later version is held to."""

from . import commands, library, scores

PARTS = {
    "names": library.observe_names,
    "results": library.observe_results,
    "errors": library.observe_errors,
    "flags": commands.observe_flags,
    "json": commands.observe_json,
    "scores": scores.observe,
}


def breaches(promised, found, path=()):
    """What has gone or changed. Dictionaries and an `order` may grow, and `required` shrink."""
    where, rule = " / ".join(path), path[-1] if path else None
    if isinstance(promised, dict) and isinstance(found, dict):
        for key, value in promised.items():
            if key in found:
                yield from breaches(value, found[key], (*path, key))
            else:
                yield f"{where}: {key} is gone"
        return
    if rule == "order":
        kept = [name for name in found if name in promised] == promised
    elif rule == "required":
        kept = set(found) <= set(promised)
    else:
        kept = found == promised
    if not kept:
        yield f"{where}: was {promised!r}, is {found!r}"
