"""The one error that users see, and help with spelling."""

from collections.abc import Iterable


class InputError(Exception):
    """Bad input. `where` is a file or `file:line`; `cause` ends with the fix."""

    def __init__(self, where: object, cause: str) -> None:
        super().__init__(f"{where}: {cause}")
        self.where = str(where)
        self.cause = cause


def one_typo_apart(first: str, second: str) -> bool:
    """Whether one letter added, lost, changed or swapped with its neighbour turns one name into the other."""
    short, long = sorted((first.lower(), second.lower()), key=len)
    if len(long) - len(short) > 1 or short == long:
        return False
    at = next((i for i, (a, b) in enumerate(zip(short, long, strict=False)) if a != b), len(short))
    if len(short) < len(long):
        return short[at:] == long[at + 1 :]
    swapped = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    return swapped or short[at + 1 :] == long[at + 1 :]


def shortened(name: str) -> set[str]:
    """The name, and each form of it with one letter lost. Names that are one typo apart have one of these in common."""
    name = name.lower()[:200]
    return {name[:at] + name[at + 1 :] for at in range(len(name) + 1)}


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no known name is close."""
    import difflib  # only an error needs it

    close = difflib.get_close_matches(name[:200], sorted(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def excerpt(text: str) -> str:
    """Quote a user's text in a message: short, on one line, with control characters made visible."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(number: int, noun: str) -> str:
    """Such as "1 op" or "2 ops"."""
    return f"{number} {noun}" if number == 1 else f"{number:,} {noun}s"
