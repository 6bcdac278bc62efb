"""A third of what the tests send to LLVM has been there before, and gives the same object again."""

import hashlib
import threading


def remembering(object_file, folder):
    """The processes of one run share the folder."""
    folder.mkdir(exist_ok=True)

    def remembered(text, target):
        path = folder / hashlib.sha256(f"{target!r}{text}".encode()).hexdigest()
        if not path.exists():
            draft = path.with_suffix(f".{threading.get_native_id()}")
            draft.write_bytes(object_file(text, target))
            draft.replace(path)
        return path.read_bytes()

    return remembered
