# A segmenter and a costmap that agree with each other; docs/nav2.md explains them.
# Pass this file to segmenter.launch.py as params_file, and merge local_costmap into Nav2's own.

/**/segmenter:
  ros__parameters:
    follow_accepted: true  # a half-taught draft never steers
    min_confidence: 0.5  # doubtful pixels become unknown, which is never drivable
    frame_timeout: 0.5
    max_mask_age: 0.5
    max_rate: 10.0
    drivable: [floor]
    camera_height: 0.3
    camera_pitch: 0.3
    max_range: 3.0

local_costmap:
  local_costmap:
    ros__parameters:
      # With a depth camera, add semantic_layer before inflation_layer.
      plugins: [camera_layer, inflation_layer]

      # Any camera. It is a layer of its own, so that a lidar cannot clear what only the camera sees.
      camera_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        min_obstacle_height: -0.5  # the points lie on the floor, and may fall just below it
        observation_sources: edges free
        edges:
          topic: /segmentation/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: -0.5
          max_obstacle_height: 0.5
          obstacle_max_range: 3.1
          expected_update_rate: 0.5  # seconds without a cloud, after which the costmap is not current
        free:
          topic: /segmentation/free_space
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -0.5
          max_obstacle_height: 0.5
          raytrace_min_range: 0.6  # at least the diagnostics' blind_range_m
          raytrace_max_range: 3.1

      # A depth camera, through github.com/kiwicampus/semantic_segmentation_layer.
      semantic_layer:
        plugin: semantic_segmentation_layer::SemanticSegmentationLayer
        observation_sources: camera
        camera:
          segmentation_topic: /segmentation/mask
          confidence_topic: /segmentation/confidence
          labels_topic: /segmentation/label_info
          pointcloud_topic: /camera/depth/color/points
          use_cost_selection: true  # a tile takes its most costly pixel
          min_obstacle_distance: 0.3
          max_obstacle_distance: 3.0
          tile_map_decay_time: 2.0
          class_types: [drivable, blocked, unsure]
          drivable:
            classes: [floor]
            base_cost: 0
            max_cost: 0
          blocked:
            classes: [obstacle]  # every other class of the model: one that is left out costs nothing
            base_cost: 254
            max_cost: 254
            dominant_priority: true
          unsure:
            classes: [unknown]
            base_cost: 254  # as high as max_cost, which a confidence of 0 never reaches
            max_cost: 254
            dominant_priority: true

      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
