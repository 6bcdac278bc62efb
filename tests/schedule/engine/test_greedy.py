from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import matmul, refusal, remarks, transformed


def tile(marker, size, mark=None, **keys):
    return {"tile": {"match": {"marker": marker}, "sizes": [size], "mark": mark, **keys}}


def greedy(*steps, **keys):
    return [{"greedy": {"steps": list(steps), **keys}}]


def test_markers_order_the_steps_and_the_chain_goes_on():
    steps = greedy(tile("L1", 2, "REG"), tile("L2", 4, "L1"), tile([], 8, "L2"), tile("NO", 1))
    result = check(matmul(16, 4, 4), [*steps, "vectorize"])
    assert result.ir.index("step %c8") < result.ir.index("step %c4") < result.ir.index("step %c2")
    assert [step.applied for step in result.steps] == [3, 1]
    assert "its step 4 (tile) never applied" in remarks(result)


def test_the_highest_benefit_wins_and_ties_go_by_order():
    def text(*benefits):
        steps = [
            tile([], size, "done", benefit=b) for size, b in zip((8, 2), benefits, strict=True)
        ]
        return transformed(matmul(16, 4, 4), greedy(*steps)).ir

    assert "step %c2" in text(1, 2)
    assert "step %c8" in text(1, 1)


def test_a_refused_optional_step_gives_way_to_the_next():
    illegal = {"tile": {"match": {"marker": []}, "sizes": [1] * 4, "optional": True, "benefit": 9}}
    assert "step %c8" in transformed(matmul(16, 4, 4), greedy(illegal, tile([], 8, "done"))).ir


def test_its_own_match_limits_it():
    program = example("kernels/dense_relu", M=16, K=4, N=4)
    result = transformed(program, greedy(tile([], 8, "done"), match="linalg.fill"))
    assert result.ir.count("scf.for") == 1


def test_a_cycle_is_an_error():
    steps = greedy(tile([], 8, "A"), tile("A", 4, "B"), tile("B", 2, "A"))
    assert "no marker -> A -> B -> A" in refusal(matmul(16, 4, 4), steps).message


def test_it_holds_no_step_that_stands_for_others():
    message = refusal(matmul(4, 4, 4), greedy({"auto": {"match": "linalg.matmul"}})).message
    assert "`greedy` cannot hold `auto`" in message


def test_such_a_step_may_stand_there_switched_off():
    off = {"auto": {"match": "linalg.matmul", "when": False}}
    steps = greedy(off, {"generalize": {"match": "linalg.matmul"}})
    assert "linalg.generic" in transformed(matmul(4, 4, 4), steps).ir


def test_doing_nothing_is_an_error():
    assert "applies none of its steps" in refusal(matmul(4, 4, 4), greedy(tile("X", 2))).message


def test_steps_that_keep_making_ops_for_each_other_are_stopped():
    copying = {"promote": {"match": {"marker": []}, "mark": "done"}}
    assert "keeps making new ops" in refusal(matmul(4, 4, 4), greedy(copying)).message
