"""Test real nodes over real DDS, through the `ros` fixture.

    def test_answers(ros, robot_model):
        ros.start("segmenter", model=robot_model)
        masks = ros.listen(Image, "segmentation/mask")
        ...

Each node is a process, each test has a namespace, and the test's own node spins in the background.
Starting a node takes seconds, so let a module share one through `Ros()` where it can.
"""

import contextlib
import itertools
import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import ListParameters, SetParametersAtomically
from rclpy.exceptions import InvalidHandle
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Header

from plor_ros.nodes import qos
from plor_ros.nodes.process import NodeProcess, keep_dds_on_this_computer

TIMEOUT = 90  # seconds; long enough to compile kernels on a busy machine
_numbers = itertools.count(1)


class StartedNode(NodeProcess):
    def __init__(self, name, namespace, parameters, remappings, folder):
        self._log = folder / f"{name}{next(_numbers)}.log"
        self.may_exit = False
        with self._log.open("w") as output:
            super().__init__(name, namespace, parameters, remappings, output)

    @property
    def output(self):
        return self._log.read_text()

    def wait(self):
        """Return the exit status of a node that ends by itself."""
        self.may_exit = True
        return self.process.wait(TIMEOUT)

    def stop(self):
        self.may_exit = True
        return super().stop()


class Ros:
    def __init__(self):
        keep_dds_on_this_computer()
        self._folder = tempfile.TemporaryDirectory()
        os.environ["ROS_HOME"] = self._folder.name
        if not rclpy.ok():
            rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        self.namespace = f"/test_{os.getpid()}_{next(_numbers)}"
        self.node = rclpy.create_node("tester", namespace=self.namespace)
        self.started = []
        self._diagnostics = self.listen(DiagnosticArray, "/diagnostics")
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._spinning = True
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def _spin(self):
        while self._spinning:
            with contextlib.suppress(InvalidHandle):  # a test has just destroyed a publisher
                self._executor.spin_once(0.1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        running = [node for node in self.started if not node.may_exit]
        statuses = [node.stop() for node in self.started if node in running]
        for node in self.started:
            node.stop()
        outputs = [node.output for node in self.started]
        print(*outputs, sep="\n")
        self._spinning = False
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        self._folder.cleanup()
        assert statuses == [0] * len(running), "Ctrl-C must end a node with status 0"
        assert not any("Traceback" in output for output in outputs)

    def start(self, name, remappings=None, **parameters):
        folder = Path(self._folder.name)
        self.started.append(StartedNode(name, self.namespace, parameters, remappings, folder))
        return self.started[-1]

    def listen(self, kind, topic, profile=qos.STREAM):
        """Return a list that grows with the topic's messages."""
        messages = []
        self.node.create_subscription(
            kind, topic, lambda message: messages.append(message), profile
        )
        return messages

    def publisher(self, kind, topic, profile=qos.STREAM):
        """Return a publisher, once it has a subscriber."""
        publisher = self.node.create_publisher(kind, topic, profile)
        self.wait_for(publisher.get_subscription_count, f"a subscriber of {topic}")
        return publisher

    def wait_for(self, condition, what="the condition", timeout=TIMEOUT, interval=0.01):
        """Return the first true value of `condition()`. Fail at once if a node dies."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            for node in self.started:
                assert node.may_exit or node.process.poll() is None, f"{node.name} has ended"
            assert time.monotonic() < deadline, f"waited in vain for {what}"
            time.sleep(interval)
        return value

    def answer(self, publisher, message, *inboxes):
        """Publish a message until each inbox has one with its header, and return those."""

        def answers():
            found = [[m for m in inbox if m.header == message.header] for inbox in inboxes]
            return all(found) and [matches[-1] for matches in found]

        send = _now_and_then(lambda: publisher.publish(message))  # discovery may be unfinished
        return self.wait_for(lambda: answers() or send(), f"an answer to {publisher.topic_name}")

    def call(self, kind, service, request=None):
        """Call a service, named NODE/NAME, exactly once."""
        client = self.node.create_client(kind, service)
        self.wait_for(client.service_is_ready, f"the service {service}")
        # A server drops its answer to a client that it has not discovered, and a dead one looks
        # ready. So first ask something harmless through a younger client, until that is answered.
        probe = self.node.create_client(ListParameters, f"{service.split('/')[0]}/list_parameters")
        probes = []
        ask = _now_and_then(lambda: probes.append(probe.call_async(ListParameters.Request())))
        self.wait_for(lambda: any(each.done() for each in probes) or ask(), f"{service}'s node")
        future = client.call_async(request or kind.Request())
        self.wait_for(future.done, f"an answer from {service}")
        return future.result()

    def set_parameters(self, node, **values):
        """Return the SetParametersResult."""
        parameters = [
            Parameter(name, value=str(value) if isinstance(value, Path) else value)
            for name, value in values.items()
        ]
        request = SetParametersAtomically.Request(
            parameters=[parameter.to_parameter_msg() for parameter in parameters]
        )
        return self.call(
            SetParametersAtomically, f"{node}/set_parameters_atomically", request
        ).result

    def diagnostic(self, name, condition=lambda status: True):
        """Return the next status of this name that meets the condition, as a dict."""
        self._diagnostics.clear()

        def matching():
            statuses = (
                {"level": status.level[0], "message": status.message}
                | {pair.key: pair.value for pair in status.values}
                for array in list(self._diagnostics)
                for status in array.status
                if status.name == f"{self.namespace[1:]}/{name}"
            )
            return next(filter(condition, statuses), None)

        return self.wait_for(matching, f"the diagnostic {name}")


def _now_and_then(action):
    """Return a function that acts ever more rarely, so that copies do not crowd each other out."""
    due, gap = 0.0, 0.2

    def act():
        nonlocal due, gap
        if time.monotonic() >= due:
            action()
            due, gap = time.monotonic() + gap, min(1.5 * gap, 5)

    return act


@contextlib.contextmanager
def repeating(seconds, action):
    """Act in the background. An rclpy timer cannot safely be cancelled from another thread."""
    done = threading.Event()

    def repeat():
        while not done.wait(seconds):
            action()

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        outcome.result()


def new_header(frame_id="camera"):
    """Return a header with a stamp that no other has."""
    header = Header(frame_id=frame_id)
    header.stamp.sec, header.stamp.nanosec = next(_numbers), 7
    return header
