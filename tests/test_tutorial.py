from benchmarks.tutorial import stages
from tests.support.checking import check
from tests.support.transforming import matmul, transformed


def test_each_stage_is_right_and_the_last_is_the_library_s_gemm():
    program = matmul(13, 260, 530)
    texts = [check(program, strategy).ir for strategy in stages().values()]
    assert len(set(texts)) == 5
    assert texts[-1] == transformed(program, "gemm").ir
