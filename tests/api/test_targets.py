from tests.support.transforming import matmul


def test_the_targets_are_listed_and_a_request_can_name_one(client):
    listed = {target["name"]: target for target in client.get("/v1/targets").json()}
    assert listed["host"]["runs_here"]
    assert listed["x86-64"]["runs_here"] != listed["neoverse-n1"]["runs_here"]
    request = {"ir": matmul(12, 8, 64), "target": "skylake-avx512", "emit": ["asm"]}
    assert "zmm" in client.post("/v1/transform", json=request).json()["asm"]
    refused = client.post("/v1/transform", json=request | {"target": "skylake-avx513"})
    assert refused.status_code == 422
    assert "did you mean `skylake-avx512`" in refused.text
