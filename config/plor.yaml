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
    topic: ""
    truth_topic: ""
    rate: 0.0
    loop: true
    frame_id: camera
    subscribers: 1
    lockstep: false

/**/scorer:
  ros__parameters:
    model: ""
    classes: ""
    output: ""
    exit_at_end: true
    image_transport: raw
