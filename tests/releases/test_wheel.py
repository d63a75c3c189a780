"""`python -m benchmarks.install` goes on to install the wheel and use it."""

from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

from tests.server import MANAGE

ROOT = MANAGE.parent
NEEDED = ("analysis/segmentation/weights/*.onnx", "trialweb/*/static/**/*.*", "trialweb/*/migrations/*.py")


def files(pattern):
    found = {str(path.relative_to(ROOT)) for path in ROOT.glob(pattern)}
    assert found, pattern
    return found


def test_the_wheel_holds_what_the_product_reads_and_no_more(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with ZipFile(wheel) as archive:
        names = set(archive.namelist())
    for pattern in NEEDED:
        assert files(pattern) <= names
    assert {f"trialweb/{name}" for name in files("templates/**/*.*")} <= names
    licences = {name.rpartition("/")[2] for name in names if ".dist-info/licenses/" in name}
    assert licences == {"LICENSE", "NOTICE"}
    packages = {name.partition("/")[0] for name in names if ".dist-info/" not in name}
    assert packages == {"analysis", "trialweb", "workers"}
