"""Settings for plain Cyclone DDS and ROS 2 endpoints, from their topics and their link."""
