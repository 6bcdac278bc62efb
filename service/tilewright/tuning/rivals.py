"""Reads and transforms the strategies of a comparison, which must all be about one program."""

import contextlib

from tilewright import strategy, targets
from tilewright.errors import InputError, InternalError
from tilewright.pipeline.transformation import Transformation
from tilewright.protocol import CompareRequest
from tilewright.settings import limits
from tilewright.strategy.values import Parameters, quote
from tilewright.tuning.common import compile_request


class Rivals:
    def __init__(self, request: CompareRequest) -> None:
        self.transformed: dict[str, Transformation] = {}
        self.errors: dict[str, Exception] = {}
        self._request = request
        self._first: tuple[str, Transformation] | None = None
        self._used_params: set[str] = set()
        self._reply_bytes = 0
        unread = [name for name in request.strategies if not self._add(name, {})]
        if self.program_params.keys() - request.params.keys():
            unread = [name for name in unread if not self._add(name, self._lacking(name))]
        if not unread:  # A strategy that cannot be read may be the one that uses a parameter.
            strategy.check_params_used(request.params, self._used_params)

    @property
    def program_params(self) -> Parameters:
        return self._first[1].program_params if self._first else {}

    def count_in_reply(self, byte_count: int, still_to_come: int = 0) -> None:
        """Refuses as soon as it is plain that the reply cannot be sent."""
        self._reply_bytes += byte_count
        if (total := self._reply_bytes + still_to_come) > limits().max_result_bytes:
            message = (
                f"each of the {len(self._request.strategies)} rows holds its own IR, so the reply "
                f"would take {total} bytes or more, over {limits().describe('max_result_bytes')}"
            )
            hint = "compare fewer strategies at once, emit less, or make large constants arguments"
            raise InputError.at("request", f"{message}\n{hint}")

    def _add(self, name: str, lent: Parameters) -> bool:
        """Whether the strategy and its program could be read."""
        self.errors.pop(name, None)
        source, params = self._request.strategies[name], lent | self._params_of(name)
        try:
            found = Transformation(compile_request(self._request, strategy=source, params=params))
            own = self._request.strategy_params.get(name, {})
            strategy.check_params_used(own, found.used_params)
        except InputError as error:
            self.errors[name] = error
            return False
        self._used_params |= found.used_params
        self._first = self._first or (name, found)
        _require_one_program(self._first, (name, found))
        try:
            self.transformed[name] = found.apply()
        except (InputError, InternalError) as error:
            self.errors[name] = error
            return True
        self._count_ir(found)
        return True

    def _count_ir(self, transformation: Transformation) -> None:
        """The rows to come are taken to be no larger than this one, nor than the program."""
        size = len(transformation.result(None).model_dump_json())
        to_come = len(self._request.strategies) - len(self.transformed) - len(self.errors)
        self.count_in_reply(size, to_come * min(size, len(str(self._request.ir))))

    def _params_of(self, name: str) -> Parameters:
        return self._request.params | self._request.strategy_params.get(name, {})

    def _lacking(self, name: str) -> Parameters:
        """The program's values that another strategy declares, and this one does not."""
        declared: Parameters = {}
        with contextlib.suppress(InputError):
            source, target = self._request.strategies[name], targets.named(self._request.target)
            declared = strategy.load(source, self._params_of(name), target=target).params
        return {key: value for key, value in self.program_params.items() if key not in declared}


def _require_one_program(*named: tuple[str, Transformation]) -> None:
    (name, ours), (other_name, theirs) = named
    if ours.program_key == theirs.program_key or str(ours.original) == str(theirs.original):
        return
    cause = f"{quote(name)} and {quote(other_name)} define its `ops` differently"
    hint = "give both the same definitions"
    for key, value in ours.program_params.items():
        if (other := theirs.program_params[key]) != value:
            cause = f"`{key}` is {value} in {quote(name)} and {other} in {quote(other_name)}"
            hint = f"set the parameter `{key}` outside the strategies, and it holds for all"
    message = f"a comparison needs one program, but {cause}\n{hint}"
    raise InputError.at("request", message)
