"""Optional YOLO models for objects and faces."""
