"""The benchmark's row loader, alone in a module so that its workers import nothing more."""

import orjson


def load(path, start, end, first):
    with path.open("rb") as file:
        file.seek(start)
        return list(enumerate(map(orjson.loads, file.read(end - start).splitlines()), first))
