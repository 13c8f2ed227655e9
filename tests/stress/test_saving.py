import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import adamant_ml as am

SAVED = {
    "selector": "selector",
    "monitor": "am.DriftMonitor()",
    "ensemble": "am.DriftEnsemble()",
    "adaptive selector": "am.AdaptiveSelector(selector, refit='never')",
}


@pytest.mark.parametrize("maker", SAVED.values(), ids=SAVED)
def test_a_disk_that_fills_leaves_the_old_file_and_no_other(run, tmp_path, maker):
    (tmp_path / "old").write_text("the old file")
    output = run(f"""
        import resource
        saved = {maker}
        resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))
        try:
            saved.save("old")
        except am.AdamantError as error:
            print(error)
    """)
    assert output == "old: cannot write it: File too large"
    assert (tmp_path / "old").read_text() == "the old file"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.adamant", "old"]


@pytest.mark.parametrize("delay", [0.001, 0.013, 0.029])
def test_a_kill_during_a_save_leaves_a_whole_file(start, selector, tmp_path, delay):
    child = start("""
        while True:
            selector.save("link.adamant")
            print("saved")
    """)
    assert child.stdout.readline() == "saved\n"
    time.sleep(delay)
    child.kill()
    child.wait()
    assert am.Selector.load(tmp_path / "link.adamant").content == selector.content
    selector.save(tmp_path / "link.adamant")


def test_readers_see_whole_files_while_many_write(selector, tmp_path):
    def save_and_load(_):
        selector.save(tmp_path / "link.adamant")
        return am.Selector.load(tmp_path / "link.adamant").content == selector.content

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(save_and_load, range(32)))
    assert len(list(tmp_path.iterdir())) == 1


def test_a_save_keeps_links_and_permissions(selector, tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    selector.save(tmp_path / "link")
    assert (tmp_path / "real").read_bytes() == selector.content
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(selector, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit((tmp_path / "pipe").read_bytes)
        selector.save(tmp_path / "pipe")
    assert received.result() == selector.content
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize(("path", "cause"), [(".", "Is a directory"), ("file/model", "Not a directory")])
def test_a_path_that_cannot_be_a_file_is_named(selector, tmp_path, path, cause):
    (tmp_path / "file").touch()
    with pytest.raises(am.AdamantError, match=cause):
        selector.save(tmp_path / path)
