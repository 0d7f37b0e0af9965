import pytest

from redismon.recording.digest import Digest
from redismon.report.result import DeploymentReport, Status


@pytest.mark.parametrize(
    ("parts", "status"),
    [
        ([Status.OK, Status.OK], Status.OK),
        ([Status.OK, Status.UNKNOWN], Status.UNKNOWN),
        ([Status.UNKNOWN, Status.OK], Status.UNKNOWN),
    ],
)
def test_an_appended_recording_that_cannot_be_judged_is_not_healthy(parts, status):
    digest = Digest()
    for time, part in enumerate(parts):
        digest.begin("default", continues=False)
        digest.note(DeploymentReport(name="default", status=part, evaluated_at=time), ())
    assert digest.report().status is status
