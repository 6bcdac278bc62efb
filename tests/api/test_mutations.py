"""Whatever slips into a valid request, the answer is a result or a 422: no 500 and no hang."""

import pytest

from tests.support.mutations import ORIGINALS, mutant

SEEDS = range(30)
COMPILED_PER_SUBJECT = 2


def check(response, request):
    assert response.status_code in (200, 422), (response.text, request)
    assert "TILEWRIGHT_TIMEOUT_S" not in response.text, request


@pytest.mark.parametrize("subject", ORIGINALS)
def test_the_originals_are_valid(client, subject):
    for request in ORIGINALS[subject][1]:
        response = client.post("/v1/transform", json=request)
        assert response.status_code == 200, response.text


@pytest.mark.parametrize("subject", ORIGINALS)
def test_mutants_are_answered(client, subject):
    accepted = []
    for seed in SEEDS:
        request = mutant(subject, seed)
        response = client.post("/v1/transform", json=request)
        check(response, request)
        if response.is_success and request not in ORIGINALS[subject][1]:
            accepted.append(request)
    for request in accepted[:COMPILED_PER_SUBJECT]:
        check(client.post("/v1/compile", json=request | {"benchmark": False}), request)
