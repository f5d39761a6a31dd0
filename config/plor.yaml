# Every parameter at its default; docs/nodes.md describes them.
# Copy this file, and pass it to a launch file as params_file:=FILE.

/**/segmenter:
  ros__parameters:
    model: ""
    follow_trainer: false
    min_confidence: 0.0
    threads: 1
    autostart: true
    cameras: [""]
    image_transport: raw
    bit_depth: 16
    frame_timeout: 2.0
    max_rate: 0.0

/**/player:
  ros__parameters:
    source: ""
    rate: 0.0
    loop: true
    frame_id: camera
