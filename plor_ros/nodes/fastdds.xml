<?xml version="1.0" encoding="UTF-8"?>
<!--
Fast DDS's usual transports, with 16 MiB of shared memory in place of 512 KiB, so that a whole frame
of up to 2560x1440 fits. It is the publisher that needs it: start the camera with

  FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/this/file    (Kilted: FASTDDS_DEFAULT_PROFILES_FILE)

On Humble with ROS_LOCALHOST_ONLY=1, first delete the line marked below: ROS then adds a transport
for this computer only, and ours would reach the network.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_frames" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>udp</transport_id> <!-- the marked line -->
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
