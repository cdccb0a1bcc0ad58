"""The avatar service publishes visemes, expressions, gestures and gaze for any renderer."""
