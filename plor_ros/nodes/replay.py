"""Tell live messages from those of a replayed bag, by who publishes them."""

from rclpy.node import Node

_BAG_PLAYER = "rosbag2_player"


def played_from_bag(node: Node, topic: str) -> bool:
    publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
    return any(publisher.node_name.startswith(_BAG_PLAYER) for publisher in publishers)


def only_trainers_publish(node: Node, topic: str) -> bool:
    """A recording has a trainer's topics, but none of its services."""
    publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
    return bool(publishers) and all(
        _is_trainer(node, publisher.node_name, publisher.node_namespace) for publisher in publishers
    )


def _is_trainer(node: Node, name: str, namespace: str) -> bool:
    try:
        services = node.get_service_names_and_types_by_node(name, namespace)
    except RuntimeError:  # discovery has found the publisher, but not yet its node
        return False
    return any(service.endswith("/trainer/accept") for service, _ in services)
