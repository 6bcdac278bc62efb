import os

import pytest

from tilewright.targets import cores

V2 = "0::/pod/app", "/", "cgroup2 cgroup2 rw"
V1 = "3:cpuset:/other\n2:cpu,cpuacct:/pod/app\n0::/", "/", "cgroup cgroup rw,cpu,cpuacct"
# Without a namespace of its own, a container has its group mounted as the top.
V1_CONTAINER = "2:cpu,cpuacct:/docker/abc", "/docker/abc", "cgroup cgroup rw,cpu,cpuacct"


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "50000"}


@pytest.mark.parametrize(
    ("layout", "files", "wanted"),
    [
        (V2, {}, 8),
        (V2, {"pod/app/cpu.max": "max 100000"}, 8),
        (V2, {"pod/app/cpu.max": "350000 100000"}, 3),
        (V2, {"pod/app/cpu.max": "20000 100000"}, 1),
        (V2, {"pod/app/cpu.max": "6400000 100000"}, 8),
        (V2, {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "200000 100000"}, 2),
        (V2, {"pod/neighbour/cpu.max": "100000 100000"}, 8),
        (("0::/", "/", V2[2]), {"cpu.max": "400000 100000"}, 4),
        (V1, v1("pod/app", "-1"), 8),
        (V1, v1("pod/app", "300000") | v1("pod", "250000"), 5),
        (V1_CONTAINER, v1(".", "100000"), 2),
    ],
)
def test_the_tightest_of_affinity_and_quotas_counts(tmp_path, monkeypatch, layout, files, wanted):
    groups, root, file_system = layout
    mount_point = tmp_path / "control groups"
    for name, text in files.items():
        (mount_point / name).parent.mkdir(parents=True, exist_ok=True)
        (mount_point / name).write_text(f"{text}\n")
    escaped = str(mount_point).replace(" ", r"\040")
    (tmp_path / "cgroup").write_text(f"{groups}\n")
    (tmp_path / "mountinfo").write_text(
        f"1 0 8:1 / / rw - ext4 sda rw\n2 1 0:9 {root} {escaped} rw shared:4 - {file_system}\n"
    )
    monkeypatch.setattr(cores, "PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    assert cores.usable_cores() == wanted
