import pytest
from synthetic import scenes

from plor_ros.io.model_file import save_model
from plor_ros.learning.training import TrainingOptions, train


def _trained(factory, **options):
    path = factory.mktemp("models") / f"{options['preset']}.plor"
    save_model(train(scenes(), TrainingOptions(threads=2, **options)), path)
    return path


@pytest.fixture(scope="session")
def paper_model(tmp_path_factory):
    """The path of a `paper` model of the synthetic scenes."""
    return _trained(tmp_path_factory, preset="paper")


@pytest.fixture(scope="session")
def robot_model(tmp_path_factory):
    """The path of a small `robot` model of the synthetic scenes."""
    return _trained(tmp_path_factory, preset="robot", trees=128)


@pytest.fixture
def ros():
    """A namespace to start nodes in, and a node to talk to them: see ros_harness.py."""
    from ros_harness import Ros

    with Ros() as graph:
        yield graph
