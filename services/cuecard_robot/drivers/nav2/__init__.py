"""The driver for ROS 2 Nav2, over rosbridge."""
