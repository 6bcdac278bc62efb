import pytest

from tilewright import InputError
from tilewright.jobs.validation import validate
from tilewright.protocol import ValidateRequest


def matching(name):
    return ValidateRequest(strategy={"steps": [{"mark": {"match": name}}]})


@pytest.mark.parametrize("name", ["linalg.matmul", "linalg.matmul_column_major", "muli"])
def test_known_ops_are_valid_without_a_program(name):
    assert name in validate(matching(name)).strategy


def test_a_misspelt_op_is_found_without_a_program():
    with pytest.raises(InputError, match=r"did you mean `linalg\.matmul`"):
        validate(matching("linalg.matmull"))
