"""The robot service: task planning, navigation, coverage planning and drivers."""
