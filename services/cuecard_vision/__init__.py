"""The vision service: face recognition, presence events and object detection."""
