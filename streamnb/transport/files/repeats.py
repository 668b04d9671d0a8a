"""Columns of one name, which is how a helpdesk exports a list. They are read as one column."""


class Repeats:
    def __init__(self, names: list[str]) -> None:
        places: dict[str | int, list[int]] = {}
        for at, name in enumerate(names):
            places.setdefault(name or at, []).append(at)  # those without a name stay apart
        self._places = list(places.values())
        self.names = [names[first] for first, *_ in self._places]
        self.repeated = [at for at, group in enumerate(self._places) if len(group) > 1]

    def merged(self, rows: list[list[str]]) -> list[list[str]]:
        """With one cell for each name. That of a repeated column has a line for each value."""
        if not self.repeated:
            return rows
        return [[_joined([row[at] for at in group]) for group in self._places] for row in rows]


def tags(cell: str) -> list[str] | None:
    return list(dict.fromkeys(filter(None, cell.split("\n")))) or None


def _joined(cells: list[str]) -> str:
    return cells[0] if len(cells) == 1 else "\n".join(filter(None, map(str.strip, cells)))
