<?xml version="1.0" encoding="UTF-8"?>
<!--
fastdds.xml for ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST. ROS then adds a UDP transport of its own,
and a second one makes discovery wait for the next announcement, up to 3 s later.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_frames" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
