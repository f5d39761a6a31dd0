"""What is said of the nodes in config/, docs/ and setup.py is what the code does."""

import json
import re
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

import plor_ros
from plor_ros.nodes import main

ROOT = Path(__file__).parent.parent


def settings_of(node):
    return import_module(main.NODES[node].partition(":")[0]).SETTINGS


def table_row(setting):
    default = yaml.safe_dump([setting.default], default_flow_style=True).strip()[1:-1]
    default = default.replace("'", '"')
    live = "yes" if setting.live else "no"
    return (
        f"| `{setting.name}` | `{default}` | {setting.allowed()} | {live} | {setting.description} |"
    )


def test_the_manifest_has_the_version_of_the_package():
    assert ElementTree.parse(ROOT / "package.xml").findtext("version") == plor_ros.__version__


@pytest.mark.parametrize("node", main.NODES)
def test_each_node_is_an_executable(node):
    assert f'"{node}_node = plor_ros.nodes.main:{node}"' in (ROOT / "setup.py").read_text()
    assert getattr(main, node).args == (node,)


@pytest.mark.parametrize("node", main.NODES)
def test_the_parameter_file_has_every_default(node):
    listed = yaml.safe_load((ROOT / "config/plor.yaml").read_text())[f"/**/{node}"]
    assert listed["ros__parameters"] == {s.name: s.default for s in settings_of(node)}


@pytest.mark.parametrize("node", main.NODES)
def test_the_docs_have_every_parameter(node):
    docs = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    missing = [row for row in map(table_row, settings_of(node)) if row not in docs]
    assert not missing, "the docs lack these rows:\n" + "\n".join(missing)


def test_rviz_shows_topics_that_the_docs_list():
    layout = yaml.safe_load((ROOT / "config/plor.rviz").read_text())
    topics = {display["Topic"]["Value"] for display in layout["Visualization Manager"]["Displays"]}
    listed = re.findall(r"`([\w/]+)`", (ROOT / "docs/nodes.md").read_text(encoding="utf-8"))
    assert topics and topics <= set(listed)


@pytest.mark.parametrize(
    ("name", "published_hash"),  # a hash covers the nested types too
    [
        ("LabelInfo", "RIHS01_3d37df4015cdf660"),
        ("VisionInfo", "RIHS01_95d3116a17484ad9"),
        ("Detection2DArray", "RIHS01_214274120007f4a6"),
        ("Classification", "RIHS01_f74db28d0eaef3af"),
    ],
)
def test_the_vision_msgs_stand_in_is_the_same_on_the_wire(name, published_hash):
    package = pytest.importorskip("vision_msgs.msg", reason="run through .ci/vision_msgs")
    prefix = Path(package.__file__).parents[3]
    if not (prefix / "built_from").is_dir():
        pytest.skip("this is the real vision_msgs")
    description = json.loads((prefix / f"share/vision_msgs/msg/{name}.json").read_text())
    hashes = {entry["type_name"]: entry["hash_string"] for entry in description["type_hashes"]}
    assert hashes[f"vision_msgs/msg/{name}"].startswith(published_hash)
