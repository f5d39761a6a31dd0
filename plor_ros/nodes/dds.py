"""Room for large messages in Fast DDS, for users who have not set it up themselves. No ROS."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

PROFILE = Path(__file__).with_name("fastdds.xml")
LOCALHOST_PROFILE = PROFILE.with_name("fastdds_localhost.xml")

_OWN_SETTINGS = (
    "FASTRTPS_",
    "FASTDDS_",
    "RMW_FASTRTPS_",
    "ROS_DISCOVERY_SERVER",
    "SKIP_DEFAULT_XML",
)
_OWN_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
# A killed process leaves its segment behind, and Docker gives 64 MB in all.
_SPARE_SHARED_MEMORY = 256 << 20


def profile_variable(environment: Mapping[str, str] = os.environ) -> str:
    """Return the variable that names a profile. Fast DDS 3, which came with Kilted, renamed it."""
    older = environment.get("ROS_DISTRO", "jazzy") in ("humble", "iron", "jazzy")
    return "FASTRTPS_DEFAULT_PROFILES_FILE" if older else "FASTDDS_DEFAULT_PROFILES_FILE"


LOSS_ADVICE = f"make the camera reliable, or start it with {profile_variable()}={PROFILE}"


def default_profile(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Return what to add to the environment before ROS starts: nothing, if the user has a say.

    A mask and its confidence overflow Fast DDS's own segment, and Nav2, which subscribes best
    effort, would lose them.
    """
    chosen = (
        any(name.startswith(_OWN_SETTINGS) for name in environment)
        or any(map(os.path.exists, _OWN_FILES))
        or environment.get("ROS_LOCALHOST_ONLY") == "1"
        or "fastrtps" not in (environment.get("RMW_IMPLEMENTATION") or "fastrtps")
    )
    room = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > _SPARE_SHARED_MEMORY
    local = environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    humble = environment.get("ROS_DISTRO") == "humble"  # which ignores that variable
    profile = LOCALHOST_PROFILE if local and not humble else PROFILE
    return {profile_variable(environment): str(profile)} if room and not chosen else {}
