<?xml version="1.0"?>
<package format="3">
  <name>vision_msgs</name>
  <version>0.0.0</version>
  <description>A stand-in for tests: the vision_msgs types that plor_ros publishes.</description>
  <maintainer email="maintainers@plor-ros.example">The plor_ros maintainers</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
