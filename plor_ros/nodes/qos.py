"""The quality-of-service profiles of all topics."""

from rclpy.node import Node
from rclpy.publisher import Publisher, PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# Per-frame topics. Reliable, because RViz subscribes so, and because default Fast DDS loses large
# best-effort messages. The depth rides out a hiccup; a subscriber empties it at once.
STREAM = QoSProfile(depth=5, reliability=ReliabilityPolicy.RELIABLE)
BEST_EFFORT_STREAM = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
# State that a late joiner must get: a model, class names, a status.
LATCHED = QoSProfile(
    depth=1, reliability=ReliabilityPolicy.RELIABLE, durability=DurabilityPolicy.TRANSIENT_LOCAL
)
# Strokes and clicks. Each one matters, and a script may send hundreds at once.
LABELS = QoSProfile(depth=1000, reliability=ReliabilityPolicy.RELIABLE)
MASK_DEPTH = 30


def advertise(node: Node, kind: type, topic: str, profile: QoSProfile = STREAM) -> Publisher:
    """Return a publisher with no event handlers, which the executor would visit for every frame."""
    events = PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(kind, topic, profile, event_callbacks=events)


def stream(reliable: bool, depth: int) -> QoSProfile:
    reliability = (STREAM if reliable else BEST_EFFORT_STREAM).reliability
    return QoSProfile(depth=depth, reliability=reliability)


def is_latched(offer: QoSProfile) -> bool:
    return (offer.reliability, offer.durability) == (LATCHED.reliability, LATCHED.durability)


def latched_for_each(count: int) -> QoSProfile:
    """Return LATCHED for a topic that carries a message for each of several cameras."""
    return QoSProfile(depth=count, reliability=LATCHED.reliability, durability=LATCHED.durability)
