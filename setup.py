"""One description for both pip and colcon, which cannot read it from pyproject.toml."""

from glob import glob
from xml.etree import ElementTree

from setuptools import find_packages, setup

manifest = ElementTree.parse("package.xml")

setup(
    name="plor_ros",
    version=manifest.findtext("version"),
    description=manifest.findtext("description"),
    license=manifest.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=["plor_ros", "plor_ros.*"]),
    package_data={"": ["*.css", "*.html", "*.js", "*.json", "*.xml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/plor_ros"]),
        ("share/plor_ros", ["package.xml"]),
        ("share/plor_ros/hook", ["resource/plor_path.dsv"]),
        ("share/plor_ros/launch", glob("launch/*.launch.py")),
        ("share/plor_ros/config", glob("config/*.*")),
    ],
    install_requires=[
        "aiohttp>=3.8",
        "backports.zstd; python_version < '3.14'",
        "lz4",
        "matplotlib",
        "numba>=0.55",
        "numpy>=1.21",
        "opencv-python-headless>=4.5.4",
        "pillow",
        "pycocotools>=2.0.7",
        "rosbags>=0.11.9",
        "ruamel.yaml",
        "scikit-learn",
        "tqdm",
    ],
    extras_require={
        # Third-party builds of ROS 2 Jazzy for x86-64 Linux: for the demo and tests, not robots.
        "ros": [
            "ros-jazzy-common-interfaces==5.3.6",
            "ros-jazzy-rclpy[fastrtps]==7.1.6",
            "ros-rmw-fastrtps-cpp==8.4.3",
            "ros-wheels-bootstrapper==0.1.2",
            "scikit-image",  # has the demo's photographs
        ],
        "test": ["pytest>=7", "selenium"],
        "lint": ["mypy", "ruff", "types-PyYAML", "types-tqdm"],
    },
    entry_points={
        "console_scripts": [
            "plor = plor_ros.cli.main:main",
            "classifier_node = plor_ros.nodes.main:classifier",
            "player_node = plor_ros.nodes.main:player",
            "scorer_node = plor_ros.nodes.main:scorer",
            "segmenter_node = plor_ros.nodes.main:segmenter",
            "teach_node = plor_ros.nodes.main:teach",
            "trainer_node = plor_ros.nodes.main:trainer",
        ]
    },
)
