"""Makes ops of their own of a pattern and of a pass's option."""

import re

from tilewright.frontends.text.literals import Literals
from tilewright.frontends.text.source import Source
from tilewright.schedule.scripts.spellings import OP, VALUE

SINKING = "transform.apply_patterns.linalg.extract_slice_sinking"
TO_CATEGORY = "transform.apply_registered_pass.generic_to_category"
PATTERNS = re.compile(
    rf"({OP}apply_patterns\s+to\s+({VALUE})\s*\{{[^}}]*?){re.escape(SINKING)}"
    r"([^}]*\}\s*(?:\{[^}]*\}\s*)?:\s*([!\w.]+(?:<[^>]*>)?))"
)
PASS = re.compile(
    rf'({VALUE}\s*=\s*)?({OP}apply_registered_pass\s+"\d+"\s+with\s+options\s*=\s*)\{{([^}}]*)\}}'
    r"([^:]*:\s*\([^)]*\)\s*->\s*([!\w.]+(?:<[^>]*>)?))"
)


def make_ops_of_their_own(source: Source, literals: Literals) -> None:
    """The pattern runs before the others of its list, and the option after the rest of its pass."""

    def split_pass(found: re.Match[str]) -> str | None:
        options = {literals.restored(re.sub(r"\s", "", it)): it for it in found[3].split(",")}
        is_on = options.pop('"generic-to-category"=true', None)
        if not (is_on or options.pop('"generic-to-category"=false', None)):
            return None
        rest = f"{found[2]}{{{','.join(options.values())}}}{found[4]}"
        between, result, type_ = f"%morphed.{found.start()}", found[1] or "", found[5]
        then = f"{result}{TO_CATEGORY} {between} : {type_} -> {type_}"
        return f"{between} = {rest} {then}" if is_on else result + rest

    source.substitute(PASS, split_pass)
    source.substitute(PATTERNS, lambda found: found.expand(rf"{SINKING} \2 : \4 \1\3"))
