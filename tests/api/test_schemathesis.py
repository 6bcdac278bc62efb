"""Requests generated from our own OpenAPI document, valid and not."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis import GenerationMode
from schemathesis.specs.openapi import checks

from tests.support.service import PATIENCE_S

CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
EXAMPLES_PER_OPERATION = 12


@pytest.mark.parametrize("mode", GenerationMode)
def test_no_request_gives_a_500_or_an_undocumented_reply(server, mode):
    document = schemathesis.openapi.from_url(f"{server.url}/openapi.json", timeout=PATIENCE_S)
    operations = [found.ok() for found in document.get_all_operations()]
    assert len(operations) == 19
    for operation in operations:
        # Only a body can break its schema: the other parameters take any text.
        if mode is GenerationMode.POSITIVE or operation.body:
            try_examples(operation.as_strategy(generation_mode=mode))


def try_examples(cases):
    @given(cases)
    @settings(
        max_examples=EXAMPLES_PER_OPERATION,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    def attempt(case):
        case.call_and_validate(checks=CHECKS, timeout=PATIENCE_S)

    attempt()
