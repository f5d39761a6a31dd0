"""Set Fast DDS up for large messages, for users who have not set it up themselves. No ROS."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

PROFILE = Path(__file__).with_name("fastdds.xml")

_OWN_SETTINGS = (
    "FASTRTPS_",
    "FASTDDS_",
    "RMW_FASTRTPS_",
    "ROS_DISCOVERY_SERVER",
    "SKIP_DEFAULT_XML",
)
_OWN_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_SHARED_MEMORY = "/dev/shm"
# A killed process leaves its segment behind, and Docker gives 64 MB in all.
_SPARE_SHARED_MEMORY = 256 << 20

# Ask for a frame's missing parts after 1 ms, not 5. With no delay it asks for those on their way.
_PROMPT_READER = """
<data_reader profile_name="prompt" is_default_profile="true">
  <times><{delay}><sec>0</sec><nanosec>1000000</nanosec></{delay}></times>
</data_reader>
"""


def _before_kilted(environment: Mapping[str, str]) -> bool:
    """Kilted brought Fast DDS 3, which renamed variables and elements."""
    return environment.get("ROS_DISTRO", "jazzy") in ("humble", "iron", "jazzy")


def profile_variable(environment: Mapping[str, str] = os.environ) -> str:
    older = _before_kilted(environment)
    return "FASTRTPS_DEFAULT_PROFILES_FILE" if older else "FASTDDS_DEFAULT_PROFILES_FILE"


PROFILE_ADVICE = f"start the camera with {profile_variable()}={PROFILE}"
LOSS_ADVICE = f"{PROFILE_ADVICE}, or make it reliable"


def is_ours_to_set_up(environment: Mapping[str, str] = os.environ) -> bool:
    chosen = (
        any(name.startswith(_OWN_SETTINGS) for name in environment)
        or any(map(os.path.exists, _OWN_FILES))
        or environment.get("ROS_LOCALHOST_ONLY") == "1"
        or "fastrtps" not in (environment.get("RMW_IMPLEMENTATION") or "fastrtps")
    )
    usable = os.access(_SHARED_MEMORY, os.W_OK)
    return not chosen and usable and shutil.disk_usage(_SHARED_MEMORY).free > _SPARE_SHARED_MEMORY


def node_profile(environment: Mapping[str, str] = os.environ) -> bytes:
    """Return PROFILE as our own nodes take it.

    A mask and its confidence overflow Fast DDS's own segment, and Nav2, which subscribes best
    effort, would lose them.
    """
    profiles = ElementTree.parse(PROFILE).getroot()
    for element in profiles.iter():  # Fast DDS does not understand a namespace's prefix
        element.tag = element.tag.rpartition("}")[2]
    local = environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    if local and environment.get("ROS_DISTRO") != "humble":  # which ignores that variable
        # ROS then adds a UDP transport, and a second one makes discovery wait up to 3 s.
        for transports in profiles.iter("userTransports"):
            transports[:] = [each for each in transports if each.text != "udp"]
    delay = "heartbeatResponseDelay" if _before_kilted(environment) else "heartbeat_response_delay"
    profiles.append(ElementTree.fromstring(_PROMPT_READER.format(delay=delay)))
    return ElementTree.tostring(profiles)


@contextmanager
def default_profile() -> Iterator[None]:
    """Give our profile to ROS, if it starts within and the user has no say.

    The file needs a real path, as Humble resolves it, and only this folder is sure to be writable.
    """
    if not is_ours_to_set_up():
        yield
        return
    with tempfile.NamedTemporaryFile(dir=_SHARED_MEMORY, prefix="plor_", buffering=0) as file:
        file.write(node_profile())
        os.environ[profile_variable()] = file.name
        yield
