"""Files and messages in and out: images, labelled data, video, bags and models."""
