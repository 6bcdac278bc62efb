from tilewright.cli import progress, summary
from tilewright.protocol import CompileResult, KernelReport, Progress, StepReport


def test_a_model_is_summed_up_by_its_slowest_kernels(capsys):
    kernels = [
        KernelReport(
            name=f"kernel_{n}",
            calls=2,
            sources=["[bold]first", "second", "third"],
            median_s=n / 1000,
            share=n / 465,
            gflops=50,
            peak_fraction=0.5,
        )
        for n in range(1, 31)
    ]
    steps = [StepReport(step="tile", kernel=it.name, remarks=["a remark"]) for it in kernels] * 10
    summary.print_compiled(
        CompileResult(
            ir="",
            strategy="",
            steps=steps,
            kernels=kernels,
            verification={"status": "off"},
            machine={"cpu": "any", "threads": 1},
        )
    )
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    rows = [line for line in lines if line.startswith("kernel_")]
    assert rows[0] == "kernel_30 2 30.0 ms 6.5% 50.0 50% [bold]first, second and 1 more"
    assert rows[-1].startswith("kernel_21 ")
    assert {"kernels 30 distinct, 60 calls in a run", "20 more 40 45.2%"} <= set(lines)
    assert len(lines) < 25


def test_only_a_long_compilation_writes_to_a_log(capsys, monkeypatch):
    now = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    with progress.ProgressDisplay(is_search=False) as display:
        for now[0] in range(12):
            display.update(Progress(fraction=now[0] / 20, message="compiling"))
    assert capsys.readouterr().err == "25% compiling\n50% compiling\n"
