import os
import time

from redismon.recording.retention import RecordingRetention, file_name


def test_the_oldest_recording_goes_first_after_the_clock_was_set_back(tmp_path):
    def record(cap=2**20):
        retention = RecordingRetention(tmp_path, cap)
        retention.prepare()
        retention.create(path := tmp_path / file_name("a", time.time()), b"").close()
        return path

    oldest, ahead = record(), time.time() + 86400
    os.utime(oldest, (ahead, ahead))
    newer = record()
    newest = record(cap=int(2.5 * newer.stat().st_size))
    assert set(tmp_path.iterdir()) == {newer, newest}
