"""The user's own strategies that `use` names. Only a client reads them from disk."""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tilewright.errors import InputError, LimitError
from tilewright.strategy.document import read_yaml
from tilewright.strategy.library import FILE_SUFFIXES
from tilewright.user_files import read_file

# A strategy's text with the files that it uses, as `{"yaml": TEXT, "files": {NAME: TEXT}}`.
TEXT_KEY, FILES_KEY = "yaml", "files"
MOST_FILES = 64
# Among the places of a step that a `use` stands for: where the used file has it.
IN_USED_FILE = "in the used file"


def is_file_name(name: object) -> bool:
    return isinstance(name, str) and name.endswith(FILE_SUFFIXES)


def seen_from(user: str, name: str) -> str:
    """A name in the file `user`, as the main strategy would write it."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(user), name))


def text_of(source: object) -> object:
    return source[TEXT_KEY] if isinstance(source, Mapping) and TEXT_KEY in source else source


def with_used_files(
    source: str | Mapping[str, Any], folder: Path, read: Callable[[Path], str] = read_file
) -> str | Mapping[str, Any]:
    """`source` itself if it uses no file. `folder` is where it stands."""
    data = _data(source) if isinstance(source, str) else source
    given = data.get(FILES_KEY, {}) if isinstance(data, Mapping) else {}
    if not isinstance(given, Mapping):
        return source
    files: dict[str, str] = {}
    pending = [("", data)]
    while pending:
        user, data = pending.pop()
        for name in (seen_from(user, it) for it in _used_names(data)):
            if name in files or name in given:
                continue
            if len(files) == MOST_FILES:
                raise LimitError.at("request", f"the strategy uses more than {MOST_FILES} files")
            try:
                files[name] = read(folder / name)
            except InputError as error:
                cause = error.diagnostics[0].message
                where = f"a `use` in {user or 'the strategy'} names it"
                hint = f"{where}, and it is read from that file's folder"
                raise type(error).at("request", f"{cause}\n{hint}") from None
            pending.append((name, _data(files[name])))
    if not files:
        return source
    if isinstance(source, str):
        return {TEXT_KEY: source, FILES_KEY: files}
    return {**source, FILES_KEY: {**given, **files}}


def _data(text: str) -> object:
    """Faults are left to whoever runs the strategy, which reports them in their place."""
    if not any(suffix in text for suffix in FILE_SUFFIXES):
        return None
    try:
        return read_yaml(text).data
    except InputError:
        return None


def _used_names(data: object) -> Iterator[str]:
    if not isinstance(data, Mapping):
        return
    kernels, steps = data.get("kernels"), data.get("steps")
    for entry in kernels.values() if isinstance(kernels, Mapping) else ():
        yield from [entry] if is_file_name(entry) else _used_names(entry)
    for step in steps if isinstance(steps, list) else ():
        use = step.get("use") if isinstance(step, Mapping) else None
        if isinstance(use, Mapping) and is_file_name(use.get("strategy")):
            yield use["strategy"]
