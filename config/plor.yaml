# Every parameter at its default; docs/nodes.md describes them.
# Copy this file, and pass it to a launch file as params_file:=FILE.

/**/segmenter:
  ros__parameters:
    model: ""
    follow_trainer: false
    follow_accepted: false
    store: ""
    min_confidence: 0.0
    threads: 1
    autostart: true
    cameras: [""]
    image_transport: raw
    bit_depth: 16
    frame_timeout: 2.0
    max_rate: 0.0
    max_unknown: 0.5
    max_mask_age: 0.0
    box_classes: [""]
    min_box_area: 0.001
    drivable: [""]
    camera_height: 0.0
    camera_pitch: 0.0
    min_range: 0.0
    max_range: 5.0
    rectified: false

/**/trainer:
  ros__parameters:
    store: ""
    model: ""
    classes: [""]
    brush_class: ""
    brush_size: 15.0
    frame_memory: 128
    mask_budget: 200
    cameras: [""]
    image_transport: raw
    bit_depth: 16
    frame_timeout: 2.0

/**/teach:
  ros__parameters:
    address: 127.0.0.1
    port: 8470
    cameras: [""]
    image_transport: raw
    bit_depth: 16
    frame_timeout: 2.0
    max_rate: 15.0

/**/classifier:
  ros__parameters:
    model: ""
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
